// Adds to the outbox and takes back from it. Each function is one transaction, so it is safe beside a running send:
// the sender sets `isAttempted` before its request, and whatever may have arrived is undone on the server too.

import { getCollisionSuffix } from "./codes.js";
import {
  createWithdrawal,
  DELETED_REASON,
  getSampleSubject,
  getSubject,
  mayHaveArrived,
  WITHDRAWN_REASON,
} from "./items.js";
import { getCodeKey, toPlaceRow } from "./place-rows.js";
import { findPlaceRow } from "./places.js";
import { purgeRecord } from "./records.js";
import { requestSend } from "./schedule.js";
import { getAccountRows, getResult, notifyChange, updateRow, writeStores } from "./store.js";

export const MAX_CODE_LENGTH = 64;

/** Like `writeStores`, and then start sending. @template Value @param {(stores: Stores) => Value | Promise<Value>} callback */
export async function writeOutbox(callback) {
  const result = await writeStores(callback);
  notifyChange();
  requestSend();
  return result;
}

/** @param {WithoutNumber<ChangeItem>} item */
const queueChange = (item) => writeOutbox(({ outbox }) => outbox.add(item));

/** Normalise whitespace and accents, as the server does. @param {string} code */
export const normaliseCode = (code) => code.normalize("NFC").trim().replace(/\s+/g, " ");

/**
 * Queue a new place. A code that is already cached gets its suffix at once, so that the two can be told apart offline.
 * @param {Account} account
 * @param {Omit<PlaceRequest, "id">} details
 * @returns {Promise<Place>}
 */
export const queuePlace = (account, details) =>
  writeOutbox(async (stores) => {
    const id = crypto.randomUUID();
    const code = normaliseCode(details.code);
    const suffix = (await findPlaceRow(stores, account, { place: code })) ? getCollisionSuffix(id) : "";
    const json = { ...details, id, code: code.slice(0, MAX_CODE_LENGTH - suffix.length) + suffix };
    const row = toPlaceRow(account, json);
    stores.outbox.add({ account: account.key, path: "/places", json });
    stores.places.put(row);
    return row;
  });

/**
 * Queue a bag without a scan, or a change to the bag with that code.
 * @param {Account} account
 * @param {SampleRequest} details
 * @returns {Promise<SampleRow>}
 */
export const queueSample = (account, details) =>
  writeOutbox(async (stores) => {
    const code = normaliseCode(details.code);
    const codeKey = getCodeKey(code);
    const previous = await getResult(stores.samples.get([account.key, codeKey]));
    const json = { ...details, code, place: details.place || undefined, place_id: details.place_id || undefined };
    const row = { ...json, account: account.key, codeKey, time: previous?.time ?? Date.now() };
    const items = await getSubjectItems(stores, account, getSampleSubject(code));
    for (const item of items) if (item.problem) stores.outbox.delete(item.number);
    stores.outbox.add({ account: account.key, path: "/samples", json });
    stores.samples.put(row);
    return row;
  });

/** Delete a bag, waiting or sent. The server refuses if it has scans or lab results. @param {Account} account @param {string} code */
export const deleteSample = (account, code) =>
  writeOutbox(async (stores) => {
    const items = await getSubjectItems(stores, account, getSampleSubject(code));
    for (const item of items) stores.outbox.delete(item.number);
    stores.outbox.add({ account: account.key, path: "/samples", method: "DELETE", json: { code } });
  });

/** @param {Stores} stores @param {Account} account @param {string} subject */
async function getSubjectItems({ outbox }, account, subject) {
  const items = await getAccountRows(outbox, account);
  return items.filter((item) => getSubject(item) === subject);
}

/** @param {Account} account @param {string} id @param {Metadata} changes @returns {Omit<AmendmentItem, "number">} */
export const createAmendment = (account, id, changes) => ({
  account: account.key,
  path: `/observations/${id}/amendments`,
  json: { ...changes, id: crypto.randomUUID() },
});

/** Correct a waiting or sent observation. @param {Account} account @param {string} id @param {Metadata} changes */
export const amendRecord = (account, id, changes) => queueChange(createAmendment(account, id, changes));

/** @param {Account} account @param {string} id @param {FeedbackRequest} json */
export const setAgreement = (account, id, json) =>
  queueChange({ account: account.key, path: `/observations/${id}/feedback`, json });

/** Exclude an observation from review, training and maps. @param {Account} account @param {string} id */
export const withdrawRecord = (account, id) => queueChange(createWithdrawal(account, id, WITHDRAWN_REASON));

/** Undo `withdrawRecord`. @param {Account} account @param {string} id */
export const restoreRecord = (account, id) =>
  queueChange({ account: account.key, path: `/observations/${id}/exclusion`, method: "DELETE" });

/** Delete an observation that is, or a moment ago was, in the outbox. @param {Account} account @param {string} id */
export const deleteRecord = (account, id) => writeOutbox((stores) => removeRecord(stores, account, id));

/** `deleteRecord`, inside a transaction. Return whether the server may have it. @param {Stores} stores @param {Account} account @param {string} id */
export async function removeRecord(stores, account, id) {
  const record = await getResult(stores.records.get(id));
  const items = await getSubjectItems(stores, account, id);
  purgeRecord(stores, id, items);
  const upload = items.find(({ files }) => files);
  if (!record || record.isUnlisted || (upload && !mayHaveArrived(upload))) return false;
  const { kind, time, observation } = record;
  stores.records.put({ id, kind, time, observation, account: account.key, isDeleted: true });
  stores.outbox.add(createWithdrawal(account, id, DELETED_REASON));
  return true;
}

/** Send a rejected item again. @param {OutboxItem} item */
export const retryItem = (item) =>
  writeOutbox(({ outbox }) => updateRow(outbox, item.number, (current) => ({ ...current, problem: null })));

/** Drop a rejected place, bag or change. @param {Exclude<OutboxItem, ObservationItem>} item */
export const dismissItem = (item) =>
  writeOutbox(({ outbox, samples }) => {
    outbox.delete(item.number);
    if (item.path === "/samples" && !("method" in item)) samples.delete([item.account, getCodeKey(item.json.code)]);
  });
