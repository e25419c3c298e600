// Schedules the open app's synchronisation: at once, then whenever the server reports a change, and with exponential
// backoff after a failure.

import { fetchCampaignJson } from "./api.js";
import { prefetchPlaceRecords } from "./place-records.js";
import { getAllRows, getCurrentAccount, notifyChange, patchRow } from "./store.js";
import { getChangesPath, hasChanges, refreshAccount, synchronise } from "./sync.js";

const MIN_DELAY_MS = 1000;
const MAX_DELAY_MS = 20_000;
/** Below the request timeout of api.js, and the 60 s after which proxies commonly close a silent connection. */
const WAIT_SECONDS = 45;

/** The minimum time between the starts of two requests for changes. */
let delayMs = MIN_DELAY_MS;
let waitController = new AbortController();
let isRunning = false;
let isRerunRequested = false;

export function syncNow() {
  delayMs = MIN_DELAY_MS;
  runSync();
}

/** Call after adding to the outbox. The service worker takes over if the app is closed first. */
export function requestSend() {
  navigator.serviceWorker.ready.then((registration) => registration.sync?.register("outbox")).catch(() => {});
  syncNow();
}

/** Send and fetch everything now, even during a `Retry-After`. Resolves when that has ended. @param {Account} account */
export async function syncAndRefresh(account) {
  await patchRow("accounts", account.key, { delay: undefined });
  const [isDone] = await Promise.all([synchronise(), refreshAccount(account).catch(() => {})]);
  notifyChange();
  if (!isDone) syncNow();
}

/** Synchronise once. The backoff restarts if the outbox shrank, so that an unreliable link is used while it works. */
async function syncAndResetBackoff() {
  const countBefore = (await getAllRows("outbox")).length;
  const isDone = await synchronise();
  const countAfter = (await getAllRows("outbox")).length;
  if (countAfter < countBefore) delayMs = MIN_DELAY_MS;
  return isDone;
}

async function runSync() {
  waitController.abort();
  isRerunRequested = isRunning;
  if (isRunning) return;
  isRunning = true;
  const isDone = await syncAndResetBackoff().catch(() => false);
  isRunning = false;
  if (isRerunRequested) {
    runSync();
    return;
  }
  waitController = new AbortController();
  const { signal } = waitController;
  const isSyncNeeded = isDone ? await waitForChanges(signal) : await backOff(performance.now()).then(() => true);
  if (isSyncNeeded && !signal.aborted) runSync();
}

/** Wait until `delayMs` after `startTime`. The delay doubles, unless it has passed already. @param {number} startTime */
function backOff(startTime) {
  const remainingMs = startTime + delayMs - performance.now();
  delayMs = remainingMs > 0 ? Math.min(2 * delayMs, MAX_DELAY_MS) : MIN_DELAY_MS;
  return new Promise((resolve) => setTimeout(resolve, remainingMs));
}

/** Resolve to true when there is something to synchronise, or to false once the app is hidden. @param {AbortSignal} signal */
async function waitForChanges(signal) {
  const account = await getCurrentAccount();
  if (!account || account.isShutOut) return false;
  prefetchPlaceRecords(account).catch(() => {}); // repeated after the next synchronisation
  let { cursor } = account;
  while (!document.hidden && !signal.aborted) {
    const startTime = performance.now();
    const page = await pollChanges(account, cursor, signal).catch(() => undefined);
    if (signal.aborted) break;
    await backOff(startTime);
    const isRetryDue = Date.now() > (account.delay?.retryAt ?? Infinity);
    if (!page || hasChanges(account, page) || isRetryDue) return true;
    cursor = page.cursor;
  }
  return false;
}

/**
 * Long-poll outside the sync lock. The changes themselves are fetched under it.
 * @param {Account} account
 * @param {string | undefined} cursor
 * @param {AbortSignal} signal
 * @returns {Promise<ChangesResponse>}
 */
function pollChanges(account, cursor, signal) {
  const options = { headers: { Prefer: `wait=${WAIT_SECONDS}` }, signal };
  return fetchCampaignJson(account, `${getChangesPath(cursor)}&page_size=1`, options);
}
