// The filter form is the page's state. It is mirrored in the URL fragment, beside MapLibre's own `view`.

/** @import { CampaignClient } from "./api.js" */
/** @import { Position, Query, SoilMap } from "./types.d.ts" */

import { createElement, getElement, setChildren } from "./dom.js";
import { formatVersion } from "./formatting.js";
import { SAMPLE_KIND } from "./samples.js";

export const filterForm = getElement("#filters", HTMLFormElement);
export const campaignSelect = getElement("[name=campaign]", HTMLSelectElement);
export const soilMapSelect = getElement("[name=soil]", HTMLSelectElement);
const classSelect = getElement("[name=classes]", HTMLSelectElement);
export const measureSelect = getElement("[name=measure]", HTMLSelectElement);
const polygonInput = getElement("[name=polygon]", HTMLInputElement);
const selectedInput = getElement("[name=selected]", HTMLInputElement);
const layerSwitches = [...filterForm.querySelectorAll("input")].filter((input) => input.dataset.layer);

/**
 * @param {HTMLSelectElement} select
 * @param {string[][]} options Pairs of value and text.
 */
export function setOptions(select, options) {
  setChildren(
    select,
    options.map(([value, text]) => createElement("option", { value }, text)),
  );
}

/**
 * Fill the form with a campaign's options, and set its fields from `state`.
 * @param {CampaignClient} client
 * @param {SoilMap[]} soilMaps
 * @param {Query} state
 */
export function resetFilterForm(client, soilMaps, state) {
  const classes = [...client.getTerms("leaf"), ...client.getTerms("site")].map(({ code, name }) => [code, name]);
  const properties = client.getTerms("spectrum").map(({ code, name }) => [code, name]);
  setOptions(classSelect, [["", "All"], ...classes, ...Object.entries(client.campaign.verdicts)]);
  setOptions(measureSelect, [["", "Class"], ...properties]);
  setOptions(soilMapSelect, [["", "None"], ...soilMaps.map((soilMap) => [String(soilMap.id), formatVersion(soilMap)])]);
  getElement("#soil-label", HTMLLabelElement).hidden = soilMaps.length === 0;
  for (const field of filterForm.elements) {
    const hasValue = field instanceof HTMLInputElement || field instanceof HTMLSelectElement;
    if (hasValue && field.name && field !== campaignSelect) field.value = state[field.name] ?? "";
  }
  const hiddenLayers = state.hide?.split(",") ?? [];
  for (const input of layerSwitches) input.checked = !hiddenLayers.includes(input.dataset.layer ?? "");
}

/** @param {"observations" | "samples" | "plans"} name */
export const isLayerShown = (name) => layerSwitches.some((input) => input.dataset.layer === name && input.checked);

/** @param {string} record KIND/ID, or empty for none. */
export function setSelectedRecord(record) {
  selectedInput.value = record;
  writeUrlState();
}

/**
 * Return the fields that are not empty.
 * @returns {Query}
 */
export function readFormState() {
  const hiddenLayers = layerSwitches.filter((input) => !input.checked).map((input) => input.dataset.layer);
  const entries = [...new FormData(filterForm), ["hide", hiddenLayers.join()]].filter(([, value]) => value);
  return Object.fromEntries(entries.map(([name, value]) => [name, String(value)]));
}

/**
 * @param {string} url
 * @returns {Query}
 */
export const readUrlState = (url) => Object.fromEntries(new URLSearchParams(new URL(url).hash.slice(1)));

function writeUrlState() {
  const { view } = readUrlState(location.href);
  const viewParameter = view ? `&view=${view}` : ""; // MapLibre reads it without decoding
  history.replaceState(null, "", `#${new URLSearchParams(readFormState())}${viewParameter}`);
}

/**
 * Return the filters of `buildFormQuery`, restricted to the layers that are switched on.
 * @returns {Query}
 */
export function buildFilterQuery() {
  const query = buildFormQuery();
  if (!isLayerShown("observations")) query.kind = SAMPLE_KIND;
  if (!isLayerShown("samples")) query.exclude_kind = SAMPLE_KIND;
  return query;
}

/**
 * Return the API's filters, except `polygon`, which applies only to the summary and the exports.
 * @returns {Query}
 */
export function buildFormQuery() {
  const { campaign, soil, layer, estimate, measure, polygon, selected, hide, from, to, ...query } = readFormState();
  // The API rejects a start after the end, which also occurs while a year is being typed.
  if (from && to) query.datetime = [from, to].sort().join("/");
  else if (from || to) query.datetime = `${from ?? ".."}/${to ?? ".."}`;
  return query;
}

export function getPolygonVertices() {
  const coordinates = polygonInput.value.split(",").map(Number);
  /** @type {Position[]} */
  const vertices = [];
  for (let index = 0; index + 1 < coordinates.length; index += 2) {
    vertices.push([coordinates[index], coordinates[index + 1]]);
  }
  return vertices;
}

/** @param {Position[]} vertices Fewer than 3 clear the polygon. */
export function setPolygonVertices(vertices) {
  const coordinates = vertices.flat().map((degrees) => Number(degrees.toFixed(5)));
  polygonInput.value = vertices.length < 3 ? "" : coordinates.join();
}
