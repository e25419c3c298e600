// Classifies outbox items, and says which depend on which.

import { getCodeKey } from "./place-rows.js";

/** The exclusion reasons that the app sends. The second also hides the observation on the sender's other phones. */
export const WITHDRAWN_REASON = "Withdrawn by its sender";
export const DELETED_REASON = "Deleted by its sender";

/** @param {OutboxItem} item @returns {item is ChangeItem} */
export const isChange = (item) => item.path?.startsWith("/observations/") ?? false;

/** @param {OutboxItem} item @returns {item is AmendmentItem} */
export const isAmendment = (item) => item.path?.endsWith("/amendments") ?? false;

/** @param {OutboxItem} item @returns {item is FeedbackItem} */
export const isFeedback = (item) => item.path?.endsWith("/feedback") ?? false;

/** @param {OutboxItem} item @returns {item is ExclusionItem} */
export const isExclusion = (item) => item.path?.endsWith("/exclusion") ?? false;

/** Version 1 of the database has no `isAttempted`, so any of its items may have been. @param {OutboxItem} item */
export const mayHaveArrived = (item) => item.isAttempted !== false;

/** @param {string} code */
export const getSampleSubject = (code) => `sample/${getCodeKey(code)}`;

/** @param {Pick<Metadata, "place" | "place_id">} fields */
export const getPlaceSubject = ({ place, place_id: id }) => `place/${id || getCodeKey(place ?? "")}`;

/** Return the key of what `item` creates or changes. For an observation, that is its id. @param {OutboxItem} item */
export function getSubject(item) {
  if (item.files) return item.fields.id;
  if (item.path === "/places") return getPlaceSubject({ place: item.json.code, place_id: item.json.id });
  return item.path === "/samples" ? getSampleSubject(item.json.code) : item.path.split("/")[2];
}

/** Return the subjects whose earlier items must be sent before `item`. @param {OutboxItem} item */
export function getDependencies(item) {
  const named = /** @type {Pick<Metadata, "place" | "place_id" | "sample">} */ (item.fields ?? item.json ?? {});
  return [getSubject(item), getPlaceSubject(named), getSampleSubject(named.sample ?? "")];
}

/** @param {Account} account @param {string} id @param {string} reason @returns {Omit<ExclusionItem, "number">} */
export const createWithdrawal = (account, id, reason) => ({
  account: account.key,
  path: `/observations/${id}/exclusion`,
  method: "PUT",
  json: { reason },
});
