// The screen of one observation: its prediction or label, or the error with which the server rejected it.

import { fetchImage } from "./api.js";
import { createRow, renderAdvice } from "./components.js";
import { requestPhonePrediction } from "./diagnosis.js";
import { _, createImage, createLink, createNote, createScreen, h, navigateTo } from "./dom.js";
import { FLAG_MESSAGES, selectDisplayedFlags } from "./flags.js";
import { formatDepth, formatTime, joinParts } from "./format.js";
import { renderPhoneBadges } from "./history.js";
import { KINDS } from "./kinds.js";
import { getDelayMessage } from "./outbox-status.js";
import { preparePhoto } from "./photos.js";
import { getPlaceUrl } from "./place-links.js";
import { findPlace } from "./places.js";
import { getRecordView, markSeen } from "./records.js";
import { createRefreshButton } from "./refresh-button.js";
import { renderRecordActions, renderRecordNotes } from "./result-actions.js";
import { patchRow } from "./store.js";
import { formatSummary, getDisplayedLabel, getDisplayedPrediction, getOutcome, isDescribed } from "./summary.js";
import { createSymptomKeyLink, renderReferencePhotos, renderSymptomKey } from "./symptom-key.js";

/** @type {Set<string>} */
const requestedPreviewIds = new Set();

/** @type {ScreenRenderer} */
export async function renderResultScreen({ account, argument: id, backUrl, rerender, signal }) {
  const record = await getRecordView(id);
  if (!record) return navigateTo();
  const { observation } = record;
  const isPredicting = requestPhonePrediction(account, record, () => signal.aborted || rerender());
  const outcome = getOutcome(account, record);
  const isLeaf = record.kind === "leaf";
  const needsKey = outcome ? outcome.status === "awaiting_expert" : !isPredicting;
  if (record.isNew && !document.hidden) markSeen(id);
  if (observation) fetchPreview(account, record, observation).then((isFetched) => isFetched && rerender());
  const delayNote = record.state === "waiting" && createNote(getDelayMessage(account), "info");
  const hasPhoneResult = isPredicting || outcome?.isFromPhone;
  const content = [
    h("h2.headline", isPredicting ? _("Checking the leaf…") : formatSummary(account, record)),
    outcome?.isFromPhone && h(".row-heading", renderPhoneBadges(record)),
    !hasPhoneResult && delayNote,
    renderRecordNotes(account, record),
    outcome ? renderResult(record, outcome, account.campaign) : renderPreview(record),
    KINDS[record.kind].renderDescription?.(record, account.campaign),
    isLeaf && (await renderLeafExamples(account, outcome)),
    outcome?.isFromPhone && createNote(_("Made on this phone. The answer from the server will replace it.")),
    hasPhoneResult && delayNote,
    await renderOrigin(account, record),
    renderRecordActions(account, record),
    isLeaf && (await (needsKey ? renderSymptomKey(account) : createSymptomKeyLink(account))),
  ];
  const nextLink = createLink(_("Next one"), `#capture/${record.kind}`, "primary");
  return createScreen(KINDS[record.kind].title, content, [nextLink], {
    backUrl,
    actions: createRefreshButton(account),
  });
}

/** When and where the observation was made. @param {Account} account @param {RecordView} record */
async function renderOrigin(account, { time, metadata }) {
  const place = await findPlace(account, metadata);
  const bag = metadata.sample && _("Bag %(code)s", { code: metadata.sample });
  const lines = [joinParts(bag, formatDepth(metadata)), formatTime(time)];
  if (!place) return h("p.muted", joinParts(metadata.place, ...lines));
  return h(".list", createRow(getPlaceUrl(place), { icon: "place", title: place.code, lines }));
}

/** @param {ObservationRecord} record @param {Child} [overlay] */
const renderPreview = ({ kind, preview }, overlay) =>
  preview && h(KINDS[kind].renderOverlay ? ".photo.tall" : ".photo.wide", createImage(preview), overlay);

/** @param {RecordView} record @param {Outcome} outcome @param {Campaign} campaign @returns {Child} */
function renderResult(record, outcome, campaign) {
  const kind = KINDS[record.kind];
  const { prediction, advice, advice_note: adviceNote } = outcome;
  const label = getDisplayedLabel(outcome);
  const isAnswered = outcome.status === "answered";
  if (isAnswered && isDescribed(outcome, record.metadata)) {
    const overlay = label && !record.hasPendingChanges && kind.renderOverlay?.(label, campaign);
    return [renderWarnings(outcome.flags), renderPreview(record, overlay)];
  }
  const validPrediction = getDisplayedPrediction(outcome);
  const result = isAnswered && (label ?? validPrediction);
  const predictionWarnings = renderWarnings(prediction?.flags);
  const needsExpert = result && !label && !advice && !adviceNote && !record.exclusion && record.kind === "leaf";
  const isUntrained = isAnswered && !label && prediction?.model === "untrained";
  const hasLabValuesAndEstimates = label?.properties && Object.keys(prediction?.properties ?? {}).length > 0;
  return [
    createNote(outcome.failure || prediction?.advice, "error"),
    label && renderLabelNote(label),
    isUntrained && createNote(_("A first guess: no model has learned from this campaign's pits yet.")),
    renderWarnings(outcome.flags),
    !label && predictionWarnings,
    renderPreview(record, result && kind.renderOverlay?.(result, campaign)),
    renderAdvice(advice, adviceNote),
    needsExpert && createNote(_("Wait for an expert before you buy fertiliser."), "info"),
    result && kind.renderDetails(result, campaign),
    hasLabValuesAndEstimates && [
      h("h2", _("From the scan")),
      predictionWarnings,
      validPrediction && kind.renderDetails(validPrediction, campaign),
    ],
  ];
}

/** Return the reference photos of a leaf's first class. @param {Account} account @param {Outcome | undefined} outcome */
function renderLeafExamples(account, outcome) {
  const result = outcome?.status === "answered" && (outcome.label ?? getDisplayedPrediction(outcome));
  const code = result && (result.label ?? result.top?.[0]?.label);
  return code && renderReferencePhotos(account, code);
}

/** @param {string[]} flags */
const renderWarnings = (flags = []) =>
  selectDisplayedFlags(flags).map((flag) => createNote(FLAG_MESSAGES[flag], "warning"));

/** @param {Label} label */
function renderLabelNote(label) {
  const source = label.source === "lab" || label.properties ? _("From the lab.") : _("An expert has looked.");
  return createNote([source, label.note && `\n${label.note}`], "success");
}

/**
 * Download the preview of an observation that another phone sent. Resolve to true if one was stored.
 * @param {Account} account
 * @param {ObservationRecord} record
 * @param {Observation} observation
 */
async function fetchPreview(account, { id, preview }, observation) {
  const url = observation.status !== "queued" && observation.files[0]?.picture_url;
  if (preview || !url || !navigator.onLine || requestedPreviewIds.has(id)) return false;
  requestedPreviewIds.add(id);
  const blob = await fetchImage(account, new URL(url).pathname);
  if (!blob) return false;
  const photo = await preparePhoto(blob, false);
  await patchRow("records", id, { preview: photo.preview });
  return true;
}
