// Formats numbers, times and class names for display.

import { _, LOCALE } from "./i18n.js";

/** @param {number} value */
export const formatNumber = (value) => value.toLocaleString(LOCALE, { maximumSignificantDigits: value < 10 ? 2 : 3 });

/** @param {number} fraction */
export const formatPercent = (fraction) => fraction.toLocaleString(LOCALE, { style: "percent" });

/** @param {number} timestamp */
export const formatTime = (timestamp) =>
  new Date(timestamp).toLocaleString(LOCALE, { dateStyle: "medium", timeStyle: "short" });

/** @param {number} value @param {string} unit @param {"short" | "long"} unitDisplay */
const formatUnit = (value, unit, unitDisplay = "short") =>
  value.toLocaleString(LOCALE, { style: "unit", unit, unitDisplay, maximumFractionDigits: 1 });

/** @param {number} metres */
export const formatDistance = (metres) =>
  metres < 1000 ? formatUnit(Math.round(metres), "meter") : formatUnit(metres / 1000, "kilometer");

/** @param {number} durationMs */
export function formatDuration(durationMs) {
  const seconds = Math.round(durationMs / 1000);
  if (seconds < 120) return formatUnit(seconds, "second", "long");
  const minutes = Math.round(seconds / 60);
  return minutes < 120 ? formatUnit(minutes, "minute", "long") : formatUnit(Math.round(minutes / 60), "hour", "long");
}

/** Return nothing unless both depths are known. @param {Pick<Metadata, "top_cm" | "bottom_cm">} sample */
export const formatDepth = ({ top_cm: top, bottom_cm: bottom }) =>
  typeof top === "number" && typeof bottom === "number" && _("%(top)s to %(bottom)s cm", { top, bottom });

/** @param {(string | false | null | undefined)[]} parts */
export const joinParts = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {Campaign} campaign @param {KindName} kind @param {string} code */
export const findTerm = (campaign, kind, code) =>
  campaign.classes.find((term) => term.kind === kind && term.code === code);

/** @param {Campaign} campaign @param {KindName} kind @param {string} code */
export const getTermName = (campaign, kind, code) =>
  findTerm(campaign, kind, code)?.name ?? campaign.verdicts[code] ?? code;

/** Return a leaf class as a farmer reads it, such as "Lacks zinc". @param {Campaign} campaign @param {string} code */
export const getFinding = (campaign, code) =>
  findTerm(campaign, "leaf", code)?.finding ?? getTermName(campaign, "leaf", code);
