// The records of an account's observations: the server's latest state, with the outbox applied to it.

import {
  createWithdrawal,
  DELETED_REASON,
  getSubject,
  isAmendment,
  isChange,
  isExclusion,
  isFeedback,
} from "./items.js";
import { applyAmendment, fromFormFields, fromObservation } from "./metadata.js";
import { getAccountRows, getResult, patchRow, readStores } from "./store.js";

/** Return the account's records, newest first. @param {Pick<Account, "key">} account */
export const listRecords = (account) =>
  readStores(async (stores) => {
    const views = await buildViews(stores, account, await getAccountRows(stores.records, account));
    return views.sort((first, second) => second.time - first.time);
  });

/** @param {string} id @returns {Promise<RecordView | undefined>} */
export const getRecordView = (id) =>
  readStores(async (stores) => {
    const record = await getResult(stores.records.get(id));
    const [view] = record ? await buildViews(stores, { key: record.account }, [record]) : [];
    return view;
  });

/** @param {string} id */
export const markSeen = (id) => patchRow("records", id, { isNew: false });

/** @param {Stores} stores @param {Pick<Account, "key">} account @param {ObservationRecord[]} records */
async function buildViews({ accounts, outbox }, account, records) {
  const { isResetting = false } = (await getResult(accounts.get(account.key))) ?? {};
  /** @type {Map<string, OutboxItem[]>} */
  const itemsBySubject = new Map();
  for (const item of await getAccountRows(outbox, account)) {
    const subject = getSubject(item);
    itemsBySubject.set(subject, [...(itemsBySubject.get(subject) ?? []), item]);
  }
  return records
    .filter((record) => !record.isDeleted && record.observation?.excluded !== DELETED_REASON)
    .map((record) => buildView(record, itemsBySubject.get(record.id) ?? [], isResetting));
}

/** @param {ObservationRecord} record @param {OutboxItem[]} items @param {boolean} isResetting @returns {RecordView} */
function buildView(record, items, isResetting) {
  const item = /** @type {ObservationItem | undefined} */ (items.find(({ files }) => files));
  const observation = item ? undefined : record.observation;
  const changes = items.filter(isChange);
  const pendingChanges = changes.filter(({ problem }) => !problem);
  const amendments = pendingChanges.filter(isAmendment).map(({ json: { id, ...amended } }) => amended);
  const metadata = observation ? fromObservation(observation) : fromFormFields(item?.fields ?? {});
  return {
    ...record,
    observation,
    item,
    state: getState(item, Boolean(record.isUnlisted) && !isResetting),
    metadata: amendments.reduce(applyAmendment, metadata),
    exclusion: getExclusion(observation, pendingChanges.filter(isExclusion).at(-1)),
    agrees: pendingChanges.filter(isFeedback).at(-1)?.json.agrees ?? observation?.sender_agrees ?? null,
    hasPendingChanges: pendingChanges.length > 0,
    rejectedChanges: changes.filter(({ problem }) => problem),
  };
}

/** @param {ObservationItem | undefined} item @param {boolean} isLost @returns {RecordView["state"]} */
function getState(item, isLost) {
  if (item) return item.problem ? "rejected" : "waiting";
  return isLost ? "lost" : "sent";
}

/**
 * A curator's exclusion, or practice, takes precedence over the sender's own changes.
 * @param {Observation | undefined} observation
 * @param {ExclusionItem | undefined} pendingItem
 * @returns {RecordView["exclusion"]}
 */
function getExclusion(observation, pendingItem) {
  const reason = observation?.excluded;
  // An earlier release stored no `excluded_by`, and could not withdraw.
  const by = observation?.excluded_by ?? (reason === "Practice" ? "practice" : "curator");
  const stored = reason ? { by, reason } : undefined;
  if (!pendingItem || (stored && stored.by !== "sender")) return stored;
  return pendingItem.json && { by: "sender", reason: pendingItem.json.reason };
}

/** Return a text that changes whenever there is news for the sender. @param {Observation} [observation] */
function summariseResult(observation) {
  const reason = observation?.excluded_by === "curator" && observation.excluded;
  const parts = [observation?.label, observation?.prediction?.model, observation?.advice, observation?.failure, reason];
  return JSON.stringify(parts.map((part) => part || null));
}

/**
 * Store the server's version of an observation, inside `writeStores`.
 * @param {Stores} stores
 * @param {Account} account
 * @param {Observation} observation
 */
export async function storeObservation({ outbox, records }, account, observation) {
  const { id, kind } = observation;
  const record = await getResult(records.get(id));
  const isLateArrival = record?.isDeleted && !record.observation && !observation.excluded;
  if (isLateArrival) outbox.add(createWithdrawal(account, id, DELETED_REASON));
  const time = Date.parse(observation.observed_at ?? observation.received_at);
  const hasNews = record !== undefined && summariseResult(record.observation) !== summariseResult(observation);
  const isNew = record?.isNew || hasNews;
  records.put({
    id,
    kind,
    time,
    account: account.key,
    ...record,
    observation,
    storedAt: Date.now(),
    isNew,
    isUnlisted: false,
  });
}

/**
 * Delete all that the phone has of an observation, inside `writeStores`.
 * @param {Stores} stores
 * @param {string} id
 * @param {OutboxItem[]} items the outbox, or at least the observation's items
 */
export function purgeRecord({ outbox, records }, id, items) {
  records.delete(id);
  for (const item of items) if (getSubject(item) === id) outbox.delete(item.number);
}
