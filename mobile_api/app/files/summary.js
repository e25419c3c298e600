// What a record shows as its result, and its one-line status.

import { getPhoneResult } from "./diagnosis.js";
import { _ } from "./dom.js";
import { FLAG_HEADLINES, UNCERTAINTY_MESSAGES } from "./flags.js";
import { KINDS } from "./kinds.js";

/**
 * @template {Result} Value
 * @param {Value | null} result
 * @param {Outcome} outcome
 * @param {Rating["source"]} source
 */
const addRatings = (result, { ratings = [] }, source) =>
  result && { ...result, ratings: ratings.filter((rating) => rating.source === source) };

/** Return null for a scan's label without lab values, which has nothing to display. @param {Outcome} outcome */
export function getDisplayedLabel(outcome) {
  const { kind, label } = outcome;
  return kind !== "spectrum" || label?.properties ? addRatings(label, outcome, "lab") : null;
}

/** Return null if a flag invalidates the prediction. @param {Outcome} outcome */
export function getDisplayedPrediction(outcome) {
  const { kind, prediction } = outcome;
  const isInvalid = prediction?.flags.some((flag) => KINDS[kind].invalidatingFlags.includes(flag));
  return isInvalid ? null : addRatings(prediction, outcome, "model");
}

/** Return the phone's own result until the server has one. @param {Account} account @param {RecordView} record @returns {Outcome | undefined} */
export function getOutcome(account, record) {
  const phoneResult = record.state !== "rejected" && getPhoneResult(account, record);
  if (!phoneResult) return record.observation;
  return {
    ...phoneResult,
    kind: record.kind,
    status: "answered",
    label: null,
    flags: [],
    failure: "",
    isFromPhone: true,
  };
}

/** @param {Account} account @param {RecordView} record */
export function formatSummary(account, record) {
  const outcome = getOutcome(account, record);
  if (outcome) return formatResultSummary(outcome, account.campaign, record.metadata);
  return record.state === "rejected" ? _("Not accepted") : _("Waiting to send");
}

/** Return whether the result is the sender's own description, which only another's label outranks. @param {Outcome} outcome @param {Metadata} metadata */
export const isDescribed = ({ kind, label, prediction }, { horizons }) =>
  kind === "profile" && (label ? label.source === "field" : Boolean(horizons) || !prediction);

/** @param {Outcome} outcome @param {Campaign} campaign @param {Metadata} metadata */
export function formatResultSummary(outcome, campaign, metadata) {
  const { kind } = outcome;
  const prediction = addRatings(outcome.prediction, outcome, "model");
  const isUnusableLeaf = kind === "leaf" && outcome.status === "awaiting_expert" && prediction?.flags.length;
  if (isUnusableLeaf) return _("Take the photo again");
  if (outcome.status !== "answered") {
    const statusTexts = {
      incomplete: _("Some files are missing"),
      queued: _("Sent. Waiting for the answer"),
      rejected: _("Not soil: scan again"),
      failed: _("The file could not be read"),
      awaiting_expert: kind === "spectrum" ? _("Sent. Waiting for the lab") : _("Sent. Waiting for an expert"),
    };
    return statusTexts[outcome.status];
  }
  const description = isDescribed(outcome, metadata) && KINDS[kind].formatDescription?.(metadata);
  if (description) return description;
  const label = getDisplayedLabel(outcome);
  if (label) return `✓ ${KINDS[kind].formatHeadline(label, campaign)}`;
  for (const [flag, headline] of Object.entries(FLAG_HEADLINES)) {
    if (prediction?.flags.includes(flag)) return headline;
  }
  if (!prediction || prediction.flags.some((flag) => flag in UNCERTAINTY_MESSAGES)) return _("Not sure");
  return KINDS[kind].formatHeadline(prediction, campaign);
}
