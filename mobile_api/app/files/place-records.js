// A place's history on this phone, and the server's record and report of it, which are cached for use offline.

import { fetchBlob, fetchCampaignJson, getCampaignUrl } from "./api.js";
import { getSampleSubject, getSubject } from "./items.js";
import { getCodeKey } from "./place-rows.js";
import { findPlace, findPlaceRow, isAtPlace } from "./places.js";
import { listRecords } from "./records.js";
import { getAccountRange, getAccountRows, getResult, getRow, notifyChange, readStores, writeStores } from "./store.js";

/** The reports of this many places, those of the latest records, are kept up to date without being opened. */
const PREFETCH_PLACE_COUNT = 20;
/** A place's report is prefetched at most this often, because each photo there changes it. */
const PREFETCH_INTERVAL_MS = 300_000;

/** When each place's report was last requested, by account and code. @type {Map<string, number>} */
const prefetchTimes = new Map();

/** Return the bags that were recorded on this phone, newest first. @param {Account} account @returns {Promise<SampleView[]>} */
export const listSamples = (account) =>
  readStores(async (stores) => {
    const { outbox, samples } = stores;
    const rows = await getResult(samples.getAll(getAccountRange(account)));
    const latestItems = new Map((await getAccountRows(outbox, account)).map((item) => [getSubject(item), item]));
    const views = rows.flatMap((row) => buildSampleView(row, latestItems.get(getSampleSubject(row.code))) ?? []);
    for (const view of views) {
      if (view.place_id) view.place = (await findPlaceRow(stores, account, view))?.code ?? view.place; // it may be renamed
    }
    return views.sort((first, second) => second.time - first.time);
  });

/** Return undefined for a bag whose deletion is pending. @param {SampleRow} row @param {OutboxItem} [item] @returns {SampleView | undefined} */
function buildSampleView(row, item) {
  if (!item) return { ...row, state: "sent" };
  if ("method" in item) return item.problem ? { ...row, state: "sent" } : undefined;
  return { ...row, state: item.problem ? "rejected" : "waiting", problem: item.problem };
}

/** Return the account's records and bags at `place`, newest first. @param {Account} account @param {Place} place */
export async function getPlaceHistory(account, place) {
  const [records, samples] = await Promise.all([listRecords(account), listSamples(account)]);
  return {
    records: records.filter(({ metadata }) => isAtPlace(metadata, place)),
    samples: samples.filter((sample) => isAtPlace(sample, place)),
  };
}

/** Return what `refreshPlaceRecord` last stored. @param {Account} account @param {Place} place */
export async function getPlaceRecord(account, place) {
  const cached = await getRow("placeRecords", [account.key, getCodeKey(place.code)]);
  return cached && isSamePlace(cached.record, place) ? cached : undefined;
}

/** A waiting place may have the code of another on the server. @param {PlaceResponse} response @param {Place} place */
const isSamePlace = (response, place) => !place.id || response.id === place.id;

/**
 * Fetch and cache the record and the report of `place`. Resolve to false if the server has none or is out of reach.
 * @param {Account} account
 * @param {Place} place
 */
export async function refreshPlaceRecord(account, place) {
  const path = `/places/${encodeURIComponent(place.code)}`;
  /** @type {PlaceRecordResponse | undefined} */
  const record = await fetchCampaignJson(account, path).catch(() => undefined);
  if (!record || !isSamePlace(record, place)) return false;
  const blob = await fetchBlob(account, getCampaignUrl(account, `${path}/report`), "text/html");
  if (!blob) return false;
  const row = { account: account.key, codeKey: getCodeKey(place.code), record, report: await blob.text() };
  const previous = await getPlaceRecord(account, place);
  await writeStores(({ placeRecords }) => placeRecords.put({ ...row, fetchedAt: Date.now() }));
  if (previous?.report !== row.report || JSON.stringify(previous.record) !== JSON.stringify(record)) notifyChange();
  return true;
}

/** Fetch the reports that are older than a record of their place. @param {Account} account */
export async function prefetchPlaceRecords(account) {
  /** @type {Map<string, number>} */
  const changeTimesByCode = new Map();
  for (const { observation, storedAt = 0 } of await listRecords(account)) {
    const code = observation?.status !== "queued" && observation?.place;
    if (code) changeTimesByCode.set(code, Math.max(storedAt, changeTimesByCode.get(code) ?? 0));
  }
  for (const [code, changeTime] of [...changeTimesByCode].slice(0, PREFETCH_PLACE_COUNT)) {
    const place = await findPlace(account, { place: code });
    if (!place || place.isExternal) continue;
    const isCurrent = ((await getPlaceRecord(account, place))?.fetchedAt ?? -1) >= changeTime;
    const key = `${account.key}/${code}`;
    if (isCurrent || Date.now() < (prefetchTimes.get(key) ?? 0) + PREFETCH_INTERVAL_MS) continue;
    prefetchTimes.set(key, Date.now());
    await refreshPlaceRecord(account, place);
  }
}
