// Keeps the cached places equal to the server's, by fetching only changes.

import { fetchCampaignJson } from "./api.js";
import { getDependencies, getPlaceSubject } from "./items.js";
import { getCodeKey, toPlaceRow } from "./place-rows.js";
import {
  getAccountRange,
  getAccountRows,
  getResult,
  getRow,
  notifyChange,
  patchUnlessRejoined,
  readStores,
  updateRow,
  writeStores,
} from "./store.js";

/** The keys of the places that the server has listed. @param {Account} account */
const getListedRange = ({ key }) => IDBKeyRange.bound([key, 0], [key, Infinity]);

/** The keys of the other places. Strings sort after numbers. @param {Account} account */
const getUnlistedRange = ({ key }) => IDBKeyRange.bound([key, ""], [key, []]);

/** It has its own lock, so that a long first download does not delay the outbox. @param {Account} account */
export const fetchPlaceChanges = ({ key }) =>
  navigator.locks.request("places", async () => {
    const account = await getRow("accounts", key);
    if (!account) return;
    // A place that is sent during the fetch may be missing from it, so only those that were unused before it count.
    const unusedKeys = new Set(await readStores((stores) => listUnusedKeys(stores, account)));
    await fetchPages(account);
    if (!unusedKeys.size) return;
    await writeStores(async (stores) => {
      const placeKeys = (await listUnusedKeys(stores, account)).filter((placeKey) => unusedKeys.has(placeKey));
      for (const placeKey of placeKeys) stores.places.delete([key, placeKey]);
    });
    notifyChange();
  });

/** @param {Account} account */
async function fetchPages(account) {
  let cursor = account.placeCursor;
  /** @type {PlaceChangesResponse} */
  let page;
  do {
    page = await fetchCampaignJson(account, `/place-changes${cursor ? `?cursor=${cursor}` : ""}`);
    await storePage(account, page, page.is_reset || !cursor);
    cursor = page.cursor;
    if (page.results.length) notifyChange();
  } while (page.has_more);
  // The feed misses no new place, so a higher count on the phone means that places were removed.
  const listedCount = await readStores(({ places }) => getResult(places.count(getListedRange(account))));
  if (listedCount > page.count) await deleteRemovedPlaces(account);
}

/** @param {Account} account @param {PlaceChangesResponse} page @param {boolean} isFirstPage of the whole feed */
const storePage = (account, page, isFirstPage) =>
  writeStores(async (stores) => {
    const { places } = stores;
    if (isFirstPage) places.delete(getListedRange(account));
    const hasUnlisted = await getResult(places.count(getUnlistedRange(account)));
    for (const [key, code, id, latitude, longitude] of page.results) {
      if (hasUnlisted && id) places.delete([account.key, id]);
      if (hasUnlisted) places.delete([account.key, getCodeKey(code)]);
      if (latitude === null) stores.placeRecords.delete([account.key, getCodeKey(code)]); // an erasure may have cleared it
      places.put(toPlaceRow(account, { id, code, latitude, longitude }, key));
    }
    patchUnlessRejoined(stores, account, { placeCursor: page.cursor });
  });

/** Delete the places whose keys lie between the server's ranges, with their bags. @param {Account} account */
async function deleteRemovedPlaces(account) {
  /** @type {PlaceKeysResponse} */
  const { ranges } = await fetchCampaignJson(account, "/place-keys");
  await writeStores(async ({ places, placeRecords, samples }) => {
    const removedSubjects = new Set();
    let previousKey = -1;
    for (const [firstKey, lastKey] of [...ranges, [Infinity, Infinity]]) {
      const gap = IDBKeyRange.bound([account.key, previousKey], [account.key, firstKey], true, true);
      for (const { id, code } of await getResult(places.getAll(gap))) {
        for (const place_id of [id, null]) removedSubjects.add(getPlaceSubject({ place: code, place_id }));
      }
      places.delete(gap);
      previousKey = lastKey;
    }
    for (const sample of await getAccountRows(samples, account)) {
      if (removedSubjects.has(getPlaceSubject(sample))) samples.delete([account.key, sample.codeKey]);
    }
    placeRecords.delete(getAccountRange(account));
  });
  notifyChange();
}

/** Return the keys of the unlisted places that are not external, and that no item or record names. @param {Stores} stores @param {Account} account */
async function listUnusedKeys({ places, outbox, records }, account) {
  const rows = await getResult(places.getAll(getUnlistedRange(account)));
  const candidates = rows.filter(({ isExternal }) => !isExternal);
  if (!candidates.length) return [];
  const subjects = new Set((await getAccountRows(outbox, account)).flatMap(getDependencies));
  for (const { observation } of await getAccountRows(records, account)) {
    subjects.add(getPlaceSubject({ place: observation?.place }));
  }
  /** @param {Place} place */
  const isUsed = ({ id, code }) =>
    [id, null].some((place_id) => subjects.has(getPlaceSubject({ place: code, place_id })));
  return candidates.filter((place) => !isUsed(place)).map(({ key }) => key);
}

/**
 * Take over the code that the server gave to a new place, inside `writeStores`.
 * @param {Stores} stores
 * @param {Account} account
 * @param {PlaceResponse} place
 */
export function storeSentPlace({ places }, account, place) {
  if (place.id) updateRow(places, [account.key, place.id], () => toPlaceRow(account, place));
}

/**
 * Give a UUID to a place that an earlier release queued without one, and to the observations that are queued for it.
 * @param {Account} account
 * @param {PlaceItem} placeItem
 * @returns {Promise<PlaceItem>}
 */
export async function assignPlaceId(account, placeItem) {
  const id = crypto.randomUUID();
  const { code } = placeItem.json;
  const updatedItem = { ...placeItem, json: { ...placeItem.json, id } };
  /** @param {PlaceFields} fields */
  const namesPlace = (fields) => getPlaceSubject(fields) === getPlaceSubject({ place: code });
  await writeStores(async ({ accounts, outbox, places }) => {
    outbox.put(updatedItem);
    for (const item of await getAccountRows(outbox, account)) {
      // The fields of a partly uploaded observation must not change, or the server responds 409.
      if (!item.files || item.missing || !namesPlace(item.fields)) continue;
      const draft = { ...item.draft, fields: { ...item.draft.fields, place_id: id } };
      outbox.put({ ...item, draft, fields: { ...item.fields, place_id: id } });
    }
    places.delete([account.key, getCodeKey(code)]);
    places.put(toPlaceRow(account, updatedItem.json));
    updateRow(accounts, account.key, (current) =>
      namesPlace(current.selectedPlace ?? {}) ? { ...current, selectedPlace: { place: code, place_id: id } } : current,
    );
  });
  return updatedItem;
}
