// Sends the outbox and fetches changes. The page and the service worker both run this, under one lock.

import { ApiError, fetchCampaignJson, NetworkError } from "./api.js";
import { getSampleSubject, getSubject } from "./items.js";
import { getCodeKey } from "./place-rows.js";
import { fetchPlaceChanges } from "./place-sync.js";
import { purgeRecord, storeObservation } from "./records.js";
import { getReferencePhotosKey, syncReferencePhotos } from "./reference-photos.js";
import { fetchRevalidated, getResponseRange } from "./response-cache.js";
import { getDelay, sendOutbox } from "./send.js";
import {
  getAccountRange,
  getAccountRows,
  getAllRows,
  getRow,
  getSetting,
  notifyChange,
  patchRow,
  patchUnlessRejoined,
  writeStores,
} from "./store.js";

/** @template Value @param {() => Promise<Value>} callback */
const withSyncLock = (callback) => navigator.locks.request("synchronise", callback);

/** Resolve to true if no item is left to retry soon. */
export const synchronise = () =>
  withSyncLock(async () => {
    let isDone = true;
    for (const { key } of await getAllRows("accounts")) {
      const account = await getRow("accounts", key); // a rejoin may have changed it since
      if (!account || account.isShutOut) continue;
      const delay = await synchroniseAccount(account);
      if (delay && delay.cause !== "quota") isDone = false;
      if (delay?.cause !== account.delay?.cause || delay?.retryAt !== account.delay?.retryAt) {
        await writeStores((stores) => patchUnlessRejoined(stores, account, { delay }));
        notifyChange();
      }
    }
    return isDone;
  });

/** @param {Account} account @returns {Promise<SendDelay | undefined>} */
async function synchroniseAccount(account) {
  /** @type {SendDelay | undefined} */
  let delay;
  try {
    if (!navigator.onLine) throw new NetworkError(); // an item that is not attempted can be replaced without a trace
    delay = await sendOutbox(account);
    const wasReset = await fetchChanges(await applyLanguage(account));
    return wasReset ? await sendOutbox({ ...account, delay }) : delay;
  } catch (error) {
    const isOverQuota = account.delay?.cause === "quota" && Date.now() < (account.delay.retryAt ?? 0);
    if (error instanceof NetworkError) return isOverQuota ? account.delay : { cause: "network" };
    if (!(error instanceof ApiError)) throw error;
    if (error.status !== 401) return delay ?? getDelay(error) ?? { cause: "server" };
    await shutOut(account, error.errorCode === "erased");
  }
}

/**
 * After a change of language, fetch the campaign's texts again and restart the change feed, which carries the advice.
 * @param {Account} account
 * @returns {Promise<Account>}
 */
async function applyLanguage(account) {
  const language = await getSetting("language");
  if (language === account.language) return account;
  /** @type {Campaign} */
  const campaign = await fetchRevalidated(account, "");
  const changes = { language, campaign, cursor: undefined };
  await writeStores((stores) => patchUnlessRejoined(stores, account, changes));
  notifyChange();
  return { ...account, ...changes };
}

/**
 * Pause the account. Its outbox is kept. After an erasure, the phone deletes its copy of what the server erased.
 * @param {Account} account
 * @param {boolean} isErased
 */
async function shutOut(account, isErased) {
  await writeStores(async (stores) => {
    patchUnlessRejoined(stores, account, { isShutOut: true, isErased });
    stores.settings.delete(getReferencePhotosKey(account)); // their withdrawal could no longer reach the phone
    if (!isErased) return;
    stores.settings.delete(getResponseRange(account));
    const items = await getAccountRows(stores.outbox, account);
    const unsentIds = new Set(items.filter(({ files }) => files).map(getSubject));
    for (const { id } of await getAccountRows(stores.records, account)) {
      if (!unsentIds.has(id)) purgeRecord(stores, id, items);
    }
    for (const store of [stores.places, stores.samples, stores.placeRecords]) store.delete(getAccountRange(account));
  });
  notifyChange();
}

/** Fetch the campaign's classes, questions and plans, and the changes to the member's places. @param {Account} account */
export async function refreshAccount(account) {
  /** @type {[Campaign, SamplingPlan[], unknown[]]} */
  const [campaign, plans, soilMaps] = await Promise.all([
    fetchRevalidated(account, ""),
    fetchRevalidated(account, "/sampling-plans"),
    fetchRevalidated(account, "/soil-maps"),
  ]);
  await patchRow("accounts", account.key, { campaign, plans, hasSoilMaps: soilMaps.length > 0 });
  notifyChange();
  await fetchPlaceChanges(account);
  syncReferencePhotos(account).catch(() => {}); // nothing waits for them
}

/** @param {string} [cursor] */
export const getChangesPath = (cursor) => `/changes?mine=true${cursor ? `&cursor=${cursor}` : ""}`;

/** @param {Account} account @param {ChangesResponse} page */
export const hasChanges = (account, page) =>
  page.results.length + page.removed.length > 0 || page.is_reset || page.is_practice !== account.isPractice;

/** Resolve to true if the feed has restarted. @param {Account} account */
async function fetchChanges(account) {
  let { cursor } = account;
  let hasMore = true;
  let hasRemovals = false;
  let wasReset = false;
  while (hasMore) {
    /** @type {ChangesResponse} */
    const page = await fetchCampaignJson(account, getChangesPath(cursor));
    cursor = page.cursor;
    hasMore = page.has_more;
    hasRemovals ||= page.removed.length > 0;
    wasReset ||= page.is_reset;
    if (page.is_reset) await requeueLostSamples(account);
    await writeStores((stores) => storeChanges(stores, account, page));
    if (hasChanges(account, page)) notifyChange();
  }
  // An erasure or a restore also removes places. The next start repeats a fetch that fails.
  if (hasRemovals || wasReset) fetchPlaceChanges(account).catch(() => {});
  return wasReset;
}

/** Queue again the bags that a restored server lacks. Unlike an observation's files, the phone has them whole. @param {Account} account */
async function requeueLostSamples(account) {
  const listedKeys = new Set();
  let query = "?page_size=500";
  while (query) {
    /** @type {{results: SampleRequest[], next: string | null}} */
    const page = await fetchCampaignJson(account, `/samples${query}`);
    for (const { code } of page.results) listedKeys.add(getCodeKey(code));
    query = page.next ? new URL(page.next).search : "";
  }
  await writeStores(async ({ outbox, samples }) => {
    const queuedSubjects = new Set((await getAccountRows(outbox, account)).map(getSubject));
    for (const { account: key, codeKey, time, ...json } of await getAccountRows(samples, account)) {
      const isLost = !listedKeys.has(codeKey) && !queuedSubjects.has(getSampleSubject(json.code));
      if (isLost) outbox.add({ account: key, path: "/samples", json });
    }
  });
}

/** @param {Stores} stores @param {Account} account @param {ChangesResponse} page */
async function storeChanges(stores, account, page) {
  if (page.is_reset) {
    for (const record of await getAccountRows(stores.records, account)) {
      if (record.observation) stores.records.put({ ...record, isUnlisted: true });
    }
  }
  await Promise.all(page.results.map((observation) => storeObservation(stores, account, observation)));
  if (page.removed.length) {
    const items = await getAccountRows(stores.outbox, account);
    for (const id of page.removed) purgeRecord(stores, id, items);
    stores.placeRecords.delete(getAccountRange(account));
  }
  const resetFields = (page.is_reset || !page.has_more) && { isResetting: page.has_more };
  patchUnlessRejoined(stores, account, { cursor: page.cursor, isPractice: page.is_practice, ...resetFields });
}
