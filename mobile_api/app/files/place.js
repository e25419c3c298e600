// The screen of one place: what can be added to it, its advice and report, and its history.

import { getCollisionSuffix } from "./codes.js";
import { createCard, createEmptyState, createRow, renderAdvice } from "./components.js";
import { _, createNote, createScreen, h, navigateTo } from "./dom.js";
import { selectPlace } from "./drafts.js";
import { formatDepth, formatTime } from "./format.js";
import { renderHistory } from "./history.js";
import { KINDS } from "./kinds.js";
import { fromObservation } from "./metadata.js";
import { findPlaceByKey, getReportUrl } from "./place-links.js";
import { getPlaceHistory, getPlaceRecord, refreshPlaceRecord } from "./place-records.js";
import { createRefreshButton } from "./refresh-button.js";
import { formatResultSummary } from "./summary.js";
import { renderTiles } from "./tiles.js";

const REFRESH_INTERVAL_MS = 60_000;

/** The state for which a place's record was last requested. */
let requestedState = "";

/** @type {ScreenRenderer} */
export async function renderPlaceScreen({ account, argument, backUrl, rerender }) {
  const place = await findPlaceByKey(account, argument);
  if (!place) return navigateTo("places");
  const [history, cached] = await Promise.all([getPlaceHistory(account, place), getPlaceRecord(account, place)]);
  const state = JSON.stringify([place, history, Math.floor(Date.now() / REFRESH_INTERVAL_MS)]);
  if (state !== requestedState) {
    requestedState = state;
    refreshPlaceRecord(account, place);
  }

  const isEmpty = !history.records.length && !history.samples.length;
  const otherRows = cached ? renderOtherRows(account, place, cached.record, history) : [];
  const isRenamed = place.id && place.code.endsWith(getCollisionSuffix(place.id));
  const content = [
    isRenamed && createNote(_("Another place already had this code, so a few characters were added to it."), "info"),
    createCard(
      _("Add to this place"),
      renderTiles(() => selectPlace(account, place)),
    ),
    cached && renderAdvice(cached.record.advice.join("\n"), cached.record.advice_notes.join("\n")),
    renderReportRow(place, cached),
    h("h2", _("History")),
    renderHistory(account, history, rerender),
    isEmpty && !otherRows.length && createEmptyState("clock", _("Nothing is recorded here yet.")),
    otherRows.length > 0 && [!isEmpty && h("h2", _("Also recorded here")), h(".list", otherRows)],
  ];
  const actions = createRefreshButton(account, () => refreshPlaceRecord(account, place));
  return createScreen(place.code, content, [], { backUrl, actions });
}

/** @param {Place} place @param {CachedPlaceRecord | undefined} cached */
function renderReportRow(place, cached) {
  if (!cached) {
    const ownText = _("The report comes once this place is sent, and you open it with a signal.");
    return createNote(place.isExternal ? _("The person who recorded this place has its report.") : ownText);
  }
  const lines = [_("As of %(time)s", { time: formatTime(cached.fetchedAt) })];
  return h(".list", createRow(getReportUrl(place), { icon: "report", title: _("Field report"), lines }));
}

/**
 * Return rows for what only the server's record has: other members' observations, and bags from another phone.
 * @param {Account} account
 * @param {Place} place
 * @param {PlaceRecordResponse} record
 * @param {{records: RecordView[], samples: SampleView[]}} history
 */
function renderOtherRows(account, place, record, history) {
  const url = getReportUrl(place);
  const ownIds = new Set(history.records.map(({ id }) => id));
  const observations = record.observations.filter(({ id, kind, excluded }) => {
    return !ownIds.has(id) && kind in KINDS && !excluded;
  });
  const listedCodes = [...history.samples.map(({ code }) => code), ...record.observations.map(({ sample }) => sample)];
  const samples = record.samples.filter(({ code }) => code && !listedCodes.includes(code));
  return [
    ...observations.map((observation) => {
      const { icon, title } = KINDS[observation.kind];
      const time = formatTime(Date.parse(observation.observed_at ?? observation.received_at));
      return createRow(url, {
        icon,
        title: formatResultSummary(observation, account.campaign, fromObservation(observation)),
        lines: [title, time],
      });
    }),
    ...samples.map((sample) => {
      const title = _("Bag %(code)s", { code: sample.code ?? "" });
      return createRow(url, { icon: "bag", title, lines: [formatDepth(sample)] });
    }),
  ];
}
