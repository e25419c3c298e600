// The soil maps' values at the current position. They need a signal.

import { fetchCampaignJson } from "./api.js";
import { createCard, createLine } from "./components.js";
import { _, createNote, h, setChildren } from "./dom.js";
import { formatNumber, formatPercent } from "./format.js";
import { getDistanceM } from "./geodesy.js";

const REFETCH_DISTANCE_M = 15;

/** @param {SoilMapValue} mapped */
function renderMapValue(mapped) {
  const text =
    mapped.soil === undefined
      ? `${formatNumber(mapped.value)} ${mapped.unit} (${formatNumber(mapped.low)} – ${formatNumber(mapped.high)})`
      : `${mapped.soil} (${formatPercent(mapped.probability)})`;
  return [
    createLine(mapped.name, h("bdi", text)),
    mapped.is_extrapolated && createNote(_("The land here is unlike any that the map has learned from."), "warning"),
  ];
}

/** @param {Account} account */
export function createMappedSoil(account) {
  const valueList = h(".stack");
  const element = Object.assign(createCard(_("The soil here"), valueList), { hidden: true });
  /** @type {Fix | undefined} */
  let lastRequestedFix;

  /** @param {Fix | undefined} fix */
  async function update(fix) {
    element.hidden = !fix || !account.hasSoilMaps;
    if (!fix || element.hidden || (lastRequestedFix && getDistanceM(lastRequestedFix, fix) <= REFETCH_DISTANCE_M))
      return;
    lastRequestedFix = fix;
    try {
      /** @type {SoilMapValue[]} */
      const values = await fetchCampaignJson(
        account,
        `/soil-maps/at?latitude=${fix.latitude}&longitude=${fix.longitude}`,
      );
      setChildren(valueList, values.length ? values.map(renderMapValue) : h("p", _("No soil map covers this spot.")));
    } catch {
      lastRequestedFix = undefined;
      setChildren(valueList, h("p", _("The soil map needs a signal.")));
    }
  }
  return { element, update };
}
