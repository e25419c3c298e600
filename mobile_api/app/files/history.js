// The list of observations and bags, on the home screen and on a place's.

import { createBadge, createRow } from "./components.js";
import { _, createButton, h } from "./dom.js";
import { formatDepth, formatTime, joinParts } from "./format.js";
import { KINDS } from "./kinds.js";
import { formatSummary, getOutcome } from "./summary.js";
import { getThumbnail } from "./thumbnails.js";

const PAGE_SIZE = 30;
let visibleCount = PAGE_SIZE;

/**
 * What needs attention comes first. The rest is the newest first, and a record with news is never paged out.
 * @param {Account} account
 * @param {{records: RecordView[], samples: SampleView[]}} history
 * @param {() => void} rerender
 */
export function renderHistory(account, { records, samples }, rerender) {
  const entries = [...records, ...samples].sort((first, second) => second.time - first.time);
  const recentEntries = entries.filter((entry, index) => index < visibleCount || ("kind" in entry && entry.isNew));
  const visibleEntries = [...new Set([...entries.filter(needsAttention), ...recentEntries])];
  const rows = visibleEntries.map((entry) => ("kind" in entry ? renderRecord(account, entry) : renderSample(entry)));

  function showOlder() {
    visibleCount += PAGE_SIZE;
    rerender();
  }

  return [h(".list.history", rows), entries.length > rows.length && createButton(_("Show older"), showOlder)];
}

/** @param {RecordView | SampleView} entry */
const needsAttention = (entry) =>
  ["rejected", "lost"].includes(entry.state) || ("kind" in entry && entry.rejectedChanges.length > 0);

/** @param {Account} account @param {RecordView} record */
function renderRecord(account, record) {
  const { icon, title } = KINDS[record.kind];
  const { place, sample } = record.metadata;
  return createRow(`#answer/${record.id}`, {
    icon,
    image: getThumbnail(account, record),
    title: formatSummary(account, record),
    lines: [joinParts(title, place, sample && _("Bag %(code)s", { code: sample })), formatTime(record.time)],
    badge: getOutcome(account, record)?.isFromPhone ? renderPhoneBadges(record) : renderRecordBadge(record),
  });
}

/** @param {RecordView} record */
export const renderPhoneBadges = ({ state }) => [
  createBadge(_("Made on this phone")),
  state === "waiting" && createBadge(_("Waiting to send"), "warning"),
];

/** @param {RecordView} record */
function renderRecordBadge({ state, rejectedChanges, exclusion, isNew }) {
  if (state === "lost") return createBadge(_("Lost"), "error");
  if (rejectedChanges.length) return createBadge(_("Change not accepted"), "error");
  const exclusionTexts = { sender: _("Withdrawn"), curator: _("Left out"), practice: _("Practice") };
  return [isNew && createBadge(_("New"), "info"), exclusion && createBadge(exclusionTexts[exclusion.by], "warning")];
}

/** @param {SampleView} sample */
function renderSample(sample) {
  const badges = {
    waiting: createBadge(_("Not sent yet"), "warning"),
    rejected: createBadge(_("Not accepted"), "error"),
    sent: null,
  };
  return createRow(`#bag/${encodeURIComponent(sample.code)}`, {
    icon: "bag",
    title: _("Bag %(code)s", { code: sample.code }),
    lines: [joinParts(sample.place, formatDepth(sample)), formatTime(sample.time)],
    badge: badges[sample.state],
  });
}
