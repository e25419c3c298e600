// Keeps the campaign's leaf model on the phone: when to download it, and when to replace or drop it.

import { ApiError, NetworkError } from "./api.js";
import {
  countMissingBytes,
  DamagedFileError,
  deleteOtherFiles,
  downloadFiles,
  MODEL_PATH,
  readModelFile,
} from "./model-files.js";
import { canRunModels, getFilesKey, isModelLoaded, loadModel, stopWorker, withWorkerLock } from "./model-runner.js";
import { fetchRevalidated } from "./response-cache.js";
import { getAllRows, getCurrentAccount, getRow, notifyChange, updateRow, writeStores } from "./store.js";

const CHECK_INTERVAL_MS = 300_000;
const RETRY_DELAY_MS = 20_000;
const MAX_SMALL_UPDATE_BYTES = 2_000_000;
const RESERVED_BYTES = 50_000_000; // of the storage quota, for photos
const MAX_LOAD_ATTEMPTS = 3;

/** Dispatches "change" after each write of a ModelState. */
export const modelEvents = new EventTarget();
let checkTimer = 0;
let isCheckQueued = false;
/** The token of the account that was checked last. @type {string | undefined} */
let checkedToken;

/** @param {Account} account @returns {Promise<ModelState>} */
export const getModelState = async ({ key }) => (await getRow("accounts", key))?.phoneModel ?? {};

/** @param {Account} account @param {ModelState} changes */
async function patchModelState({ key }, changes) {
  await writeStores(({ accounts }) =>
    updateRow(accounts, key, (row) => ({ ...row, phoneModel: { ...row.phoneModel, ...changes } })),
  );
  modelEvents.dispatchEvent(new Event("change"));
}

/** Check for a model now, and then whenever the network or the account may have changed. */
export function watchModel() {
  addEventListener("online", checkModel);
  navigator.connection?.addEventListener("change", checkModel);
  document.addEventListener("visibilitychange", checkModel);
  addEventListener("hashchange", async () => (await getCurrentAccount())?.token === checkedToken || checkModel());
  checkModel();
}

/** @param {Account} account */
export async function requestDownload(account) {
  await patchModelState(account, { isRequested: true, isDeclined: false, problem: null, loadAttemptCount: 0 });
  await checkModel();
}

/** Stop any download, and delete the model. Wi-Fi does not bring it back. @param {Account} account */
export async function removeModel(account) {
  await patchModelState(account, { isRequested: false, isDeclined: true, isDownloading: false, installed: null });
  await withWorkerLock(stopWorker);
  await navigator.locks.request("phone-model", () => updateStorage(account));
}

/** Fetch the current account's model, and download it if that is allowed now. */
export async function checkModel() {
  if (!canRunModels() || document.hidden || isCheckQueued) return;
  isCheckQueued = true;
  await navigator.locks.request("phone-model", async () => {
    isCheckQueued = false;
    const account = await getCurrentAccount();
    checkedToken = account?.token;
    const isDone = !account || (await updateModel(account).catch(() => false));
    clearTimeout(checkTimer);
    checkTimer = setTimeout(checkModel, isDone ? CHECK_INTERVAL_MS : RETRY_DELAY_MS);
  });
}

/**
 * Load `model` in the worker. The attempt is counted first, so a model that crashes the app does so only a few times.
 * @param {Account} account
 * @param {PhoneModel} model
 */
export async function loadCountingAttempts(account, model) {
  if (isModelLoaded(model)) return;
  const { loadAttemptCount = 0 } = await getModelState(account);
  if (loadAttemptCount >= MAX_LOAD_ATTEMPTS) {
    await patchModelState(account, { installed: null, problem: "unsupported" });
    throw new Error(`Loading the model ${model.name} failed ${loadAttemptCount} times.`);
  }
  await patchModelState(account, { loadAttemptCount: loadAttemptCount + 1 });
  await loadModel(model);
  await patchModelState(account, { loadAttemptCount: 0 });
}

/** Resolve to false if the next check should come soon. @param {Account} account */
async function updateModel(account) {
  try {
    const isPreparing = await fetchOffer(account);
    const state = await updateStorage(account);
    if (state.offer && shouldDownload(state)) await installModel(account, state.offer);
    return !isPreparing;
  } catch (error) {
    if (error instanceof ApiError) return error.status < 500;
    if (error instanceof NetworkError) return false;
    const isFull = error instanceof DOMException && error.name === "QuotaExceededError";
    const problem = isFull ? "storage" : error instanceof DamagedFileError ? "damaged" : "unsupported";
    if (problem !== "damaged") await deleteUnusedFiles({ keepsOffers: false });
    await patchModelState(account, { problem, isRequested: false });
    await updateStorage(account);
    return true;
  } finally {
    if ((await getModelState(account)).isDownloading) await patchModelState(account, { isDownloading: false });
  }
}

/** Store the server's current model. Resolve to true if it is still being prepared. @param {Account} account */
async function fetchOffer(account) {
  /** @type {PhoneModelResponse} */
  const { model: offer, is_preparing: isPreparing } = await fetchRevalidated(account, MODEL_PATH);
  if (offer === undefined) throw new NetworkError();
  const { installed, offer: previousOffer } = await getModelState(account);
  /** @type {ModelState} */
  const changes = { offer };
  if (offer?.name !== previousOffer?.name) changes.problem = null;
  if (offer && installed && getFilesKey(offer) === getFilesKey(installed)) {
    changes.installed = offer; // classes may have been merged
  } else if (offer ? installed && offer.number < installed.number : !isPreparing) {
    changes.installed = null; // the curator has rolled it back, or the campaign has no model for phones
  }
  await patchModelState(account, changes);
  return isPreparing;
}

/** Delete the files that no account needs, and record what the phone lacks. @param {Account} account */
async function updateStorage(account) {
  await deleteUnusedFiles({ keepsOffers: true });
  const { offer, installed } = await getModelState(account);
  const isIntact = installed && (await countMissingBytes(installed.files)) === 0;
  const missingBytes = await countMissingBytes(offer?.files ?? []);
  await patchModelState(account, isIntact ? { missingBytes } : { missingBytes, installed: null });
  return getModelState(account);
}

/** @param {{keepsOffers: boolean}} options whether unfinished downloads are kept */
async function deleteUnusedFiles({ keepsOffers }) {
  const states = (await getAllRows("accounts")).map((account) => account.phoneModel ?? {});
  const models = states.flatMap(({ installed, offer, isDeclined }) => [installed, keepsOffers && !isDeclined && offer]);
  await deleteOtherFiles(models.flatMap((model) => (model ? model.files : [])));
}

/** @param {ModelState} state */
export const needsDownload = ({ offer, installed }) =>
  Boolean(offer && (!installed || getFilesKey(offer) !== getFilesKey(installed)));

/** Where the browser does not tell the kind of network, it counts as mobile data. @param {ModelState} state */
function shouldDownload(state) {
  const { isDeclined, isRequested, problem, missingBytes = Infinity } = state;
  if (!needsDownload(state) || isDeclined || problem) return false;
  if (isRequested || missingBytes === 0) return true;
  const { saveData, type = "", effectiveType = "" } = navigator.connection ?? {};
  if (saveData) return false;
  const isSmallUpdate = missingBytes <= MAX_SMALL_UPDATE_BYTES && !effectiveType.endsWith("2g");
  return isSmallUpdate || ["wifi", "ethernet"].includes(type);
}

/**
 * Download, verify and run `model`. Only then does one write replace the previous model.
 * @param {Account} account
 * @param {PhoneModel} model
 */
async function installModel(account, model) {
  const { quota = Infinity, usage = 0 } = (await navigator.storage?.estimate()) ?? {};
  const requiredBytes = await countMissingBytes(model.files);
  if (requiredBytes > 0 && requiredBytes + RESERVED_BYTES > quota - usage) {
    throw new DOMException(`${requiredBytes} bytes are needed, and ${quota - usage} are free.`, "QuotaExceededError");
  }
  await patchModelState(account, { isDownloading: true });
  for await (const missingBytes of downloadFiles(account, model.files)) {
    await patchModelState(account, { missingBytes });
    if (!shouldDownload(await getModelState(account))) return; // it was removed, or the phone has left the Wi-Fi
  }
  for (const file of model.files) await readModelFile(file);
  await withWorkerLock(async () => {
    await loadCountingAttempts(account, model);
    const { isDeclined } = await getModelState(account);
    if (!isDeclined) await patchModelState(account, { installed: model, isRequested: false });
  });
  await updateStorage(account);
  notifyChange();
}
