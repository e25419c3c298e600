// Sends the outbox, oldest first. Every request is idempotent, so an item is removed only after its response.

import { ApiError, fetchCampaignJson, NetworkError } from "./api.js";
import { DELETED_REASON, getDependencies, getSubject, isExclusion } from "./items.js";
import { getCodeKey } from "./place-rows.js";
import { assignPlaceId, storeSentPlace } from "./place-sync.js";
import { purgeRecord, storeObservation } from "./records.js";
import { getAccountRows, getResult, notifyChange, patchRow, readStores, updateRow, writeStores } from "./store.js";

/**
 * Send the account's items. Resolve to the reason why some are left to retry, if any are.
 * A NetworkError, or an ApiError with the status 401, ends the run and is thrown.
 * @param {Account} account
 */
export async function sendOutbox(account) {
  const isDelayed = Date.now() < (account.delay?.retryAt ?? 0);
  let delay = isDelayed ? account.delay : undefined;
  /** The subjects that have an unsent item. @type {Set<string>} */
  const blockedSubjects = new Set();
  for (const item of await readStores(({ outbox }) => getAccountRows(outbox, account))) {
    if (item.problem && !item.files) continue;
    const isOverLimit = delay?.cause === "limit" || (delay?.cause === "quota" && item.files);
    const isBlocked = getDependencies(item).some((subject) => blockedSubjects.has(subject));
    if (item.problem || isOverLimit || isBlocked) {
      blockedSubjects.add(getSubject(item));
      continue;
    }
    try {
      await sendItem(account, item.number);
    } catch (error) {
      if (!(error instanceof ApiError) || error.status === 401) throw error;
      const itemDelay = getDelay(error);
      if (itemDelay || item.files) blockedSubjects.add(getSubject(item));
      if (!itemDelay) await handleRejection(account, item, error);
      else if (!delay?.retryAt) delay = itemDelay;
    }
    notifyChange();
  }
  return blockedSubjects.size ? delay : undefined;
}

/** Return undefined if a retry would get the same response. @param {ApiError} error @returns {SendDelay | undefined} */
export function getDelay({ status, errorCode, retryAfterMs }) {
  if (status === 429) return { cause: errorCode === "quota" ? "quota" : "limit", retryAt: Date.now() + retryAfterMs };
  if (status === 408) return { cause: "network" };
  return status >= 500 ? { cause: "server" } : undefined;
}

/** @param {Account} account @param {OutboxItem} item @param {ApiError} error */
function handleRejection(account, item, { status, message }) {
  const isErased = status === 410;
  // A withdrawal has nothing to do if the observation is excluded already, or if a deleted one never arrived.
  const isWithdrawal = isExclusion(item) && item.json;
  const isObsolete = isWithdrawal && (status === 403 || (status === 404 && item.json?.reason === DELETED_REASON));
  if (!isErased && !isObsolete) return patchRow("outbox", item.number, { problem: message || String(status) });
  return writeStores(async (stores) => {
    stores.outbox.delete(item.number);
    if (item.files) purgeRecord(stores, item.fields.id, await getAccountRows(stores.outbox, account));
  });
}

/** Return the item as it is now, marked as attempted, or undefined if it has been deleted. @param {number} number */
const startAttempt = (number) =>
  writeStores(async ({ outbox }) => {
    const item = await getResult(outbox.get(number));
    if (item?.isAttempted === false) outbox.put({ ...item, isAttempted: true });
    return item;
  });

/** @param {Account} account @param {number} number @returns {Promise<void>} */
async function sendItem(account, number) {
  const item = await startAttempt(number);
  if (!item) return;
  if (item.files) {
    const isComplete = await uploadNextFile(account, item);
    if (!isComplete) await sendItem(account, number);
  } else if (item.path === "/places") {
    await sendPlace(account, item);
  } else if (item.path === "/samples") {
    await ("method" in item ? sendSampleDeletion(account, item) : sendSample(account, item));
  } else {
    await sendChange(account, item);
  }
}

/**
 * Upload one file, so that a dropped connection loses at most one. Resolve to true if the server has them all.
 * @param {Account} account
 * @param {ObservationItem} item
 */
async function uploadNextFile(account, { number, fields, files, missing }) {
  const file = files.find(({ name }) => !missing || missing.includes(name));
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.append(name, String(value));
  if (files.length > 1) for (const { name } of files) form.append("announced", name);
  if (file) form.append("file", file.blob, file.name);
  /** @type {Observation} */
  const observation = await fetchCampaignJson(account, "/observations", { form, byteCount: file?.blob.size });
  const missingNames = observation.missing_files;
  if (observation.id !== fields.id || (file && missingNames.includes(file.name))) throw new NetworkError();
  await writeStores(async (stores) => {
    if (missingNames.length) {
      updateRow(stores.outbox, number, (current) => ({ ...current, missing: missingNames }));
    } else {
      stores.outbox.delete(number);
      await storeObservation(stores, account, observation);
    }
  });
  return !missingNames.length;
}

/** @param {Account} account @param {PlaceItem} item @returns {Promise<void>} */
async function sendPlace(account, item) {
  /** @type {PlaceResponse} */
  let place;
  try {
    place = await fetchCampaignJson(account, item.path, { json: item.json });
  } catch (error) {
    const isCodeTaken = error instanceof ApiError && error.status === 403 && !item.json.id;
    if (isCodeTaken) return sendPlace(account, await assignPlaceId(account, item));
    throw error;
  }
  if (!place.code) throw new NetworkError();
  await writeStores((stores) => {
    stores.outbox.delete(item.number);
    return storeSentPlace(stores, account, place);
  });
}

/** @param {Account} account @param {SampleItem} item */
async function sendSample(account, { number, path, json }) {
  /** @type {SampleRequest} */
  const sample = await fetchCampaignJson(account, path, { json });
  if (!sample.code) throw new NetworkError();
  await writeStores(({ outbox }) => outbox.delete(number));
}

/** @param {Account} account @param {SampleDeletionItem} item */
async function sendSampleDeletion(account, { number, path, method, json: { code } }) {
  await fetchCampaignJson(account, `${path}?code=${encodeURIComponent(code)}`, { method });
  await writeStores(async ({ outbox, samples }) => {
    const item = await getResult(outbox.get(number));
    outbox.delete(number);
    const laterItems = await getAccountRows(outbox, account);
    const isRecordedAgain = !item || laterItems.some((later) => getSubject(later) === getSubject(item));
    if (!isRecordedAgain) samples.delete([account.key, getCodeKey(code)]);
  });
}

/** @param {Account} account @param {ChangeItem} item */
async function sendChange(account, item) {
  const method = isExclusion(item) ? item.method : "POST";
  /** @type {Observation} */
  const observation = await fetchCampaignJson(account, item.path, { method, json: item.json });
  if (observation.id !== getSubject(item)) throw new NetworkError();
  await writeStores((stores) => {
    stores.outbox.delete(item.number);
    return storeObservation(stores, account, observation);
  });
}
