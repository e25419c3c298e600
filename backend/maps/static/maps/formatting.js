/** @import { PropertyValue, SoilMap } from "./types.d.ts" */

/** @param {number} value */
export const formatNumber = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

/** @param {number} fraction */
export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;

/**
 * @param {number} fraction
 * @param {number | null} low Null if there is no interval.
 * @param {number | null} high
 */
export function formatFraction(fraction, low, high) {
  if (low === null || high === null) return formatPercent(fraction);
  return `${formatPercent(fraction)} (${formatPercent(low)} to ${formatPercent(high)})`;
}

/**
 * @param {number} count
 * @param {string} noun Singular, with a regular plural.
 */
export const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {SoilMap} soilMap */
export const formatVersion = ({ name, version }) => `${name}, version ${version}`;

/** @param {PropertyValue} propertyValue */
export function formatPropertyValue({ value, unit, low, high, qualifier = "" }) {
  const text = `${qualifier}${formatNumber(value)} ${unit}`;
  if (low === undefined || high === undefined) return text;
  return `${text} (${formatNumber(low)} to ${formatNumber(high)})`;
}

/**
 * Format the time observed, or else received, which is the one that the date filter uses.
 * @param {{ observed_at: string | null, received_at: string }} observation
 * @param {string} timeZone
 */
export function formatObservationTime({ observed_at, received_at }, timeZone) {
  const time = new Date(observed_at ?? received_at);
  return time.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone });
}
