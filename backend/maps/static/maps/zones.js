// The districts of a zone layer, coloured by one class's estimated share, and their table.

/** @import { ExpressionSpecification, Map as MapLibreMap } from "maplibre-gl" */
/** @import { CampaignClient } from "./api.js" */
/** @import { Content, Query, TableRow } from "./types.d.ts" */
/** @typedef {Record<string, any>} ZoneRow The columns of the estimates' table. */
/** @typedef {{ type: "Feature", geometry: any, properties: ZoneRow }} ZoneFeature */
/** @typedef {{ type: "FeatureCollection", features: ZoneFeature[] }} ZoneCollection */

import { fetchResponse, getToken } from "./api.js";
import { getMapColours } from "./base_style.js";
import { createRampLegend } from "./colours.js";
import { createElement, createTable, getElement, setChildren } from "./dom.js";
import { buildFormQuery, setOptions } from "./filters.js";
import { formatCount, formatFraction } from "./formatting.js";
import { ANCHORS, removeSource } from "./layers.js";

const SOURCE = "zones";
const MAX_ROW_COUNT = 200;
const RAMP_COLOURS = ["#fff7bc", "#fe9929", "#8c2d04"];
const layerSelect = getElement("[name=layer]", HTMLSelectElement);
const estimateSelect = getElement("[name=estimate]", HTMLSelectElement);
const section = getElement("#zones", HTMLElement);
let latestRequestId = 0;

/**
 * @param {CampaignClient} client
 * @returns {Promise<{ id: number, name: string }[]>}
 */
export async function fetchZoneLayers(client) {
  const response = await fetchResponse(client.buildUrl("/zone-layers"));
  return response.json();
}

/**
 * Fill the two selects. The value of a class is its kind and its code, separated by a slash.
 * @param {CampaignClient} client
 * @param {{ id: number, name: string }[]} layers
 * @param {Query} state
 */
export function resetZoneOptions(client, layers, state) {
  const terms = [...client.getTerms("leaf"), ...client.getTerms("site")];
  const classOptions = terms.map(({ kind, code, name }) => [`${kind}/${code}`, name]);
  setOptions(layerSelect, [["", "None"], ...layers.map(({ id, name }) => [String(id), name])]);
  setOptions(estimateSelect, layers.length > 0 ? classOptions : []);
  layerSelect.value = state.layer ?? "";
  if (classOptions.some(([value]) => value === state.estimate)) estimateSelect.value = state.estimate;
  getElement("#zone-fields", HTMLElement).hidden = layers.length === 0;
}

/**
 * Show the selected layer's estimates, or remove them if none is selected.
 * @param {MapLibreMap} map
 * @param {CampaignClient} client
 * @param {boolean} hasSoilMap If so, the districts are not filled, since that would falsify its colours.
 */
export async function showZoneEstimates(map, client, hasSoilMap) {
  latestRequestId += 1;
  const requestId = latestRequestId;
  removeSource(map, SOURCE);
  setChildren(section, null);
  if (!layerSelect.value || !estimateSelect.value) return;
  // A share is one of all classes, so the class filter applies only to the markers.
  const { classes, ...query } = buildFormQuery();
  const path = `/zone-layers/${layerSelect.value}/estimates`;
  const response = await fetchResponse(client.buildUrl(`${path}.geojson`, query));
  /** @type {ZoneCollection} */
  const zones = await response.json();
  if (requestId !== latestRequestId) return;

  const [kind] = estimateSelect.value.split("/");
  const column = estimateSelect.value.replace("/", "_");
  const rows = zones.features.map(({ properties }) => properties).filter((row) => row[`${kind}_basis`]);
  rows.sort((first, second) => second[column] - first[column]);
  const maximum = Math.max(0.1, Math.ceil(10 * (rows[0]?.[column] ?? 0)) / 10);
  addZoneLayers(map, zones, kind, column, maximum);
  if (hasSoilMap) map.removeLayer("zone-fills");
  const token = getToken();
  const csvUrl = client.buildUrl(`${path}.csv`, token ? { ...query, token } : query);
  setChildren(section, [
    createElement("h2", {}, `${estimateSelect.selectedOptions[0].text} by district`),
    !hasSoilMap && createRampLegend(RAMP_COLOURS, "% of places", 0, 100 * maximum),
    renderZoneTable(rows, kind, column),
    createElement("a", { href: csvUrl }, "All districts and classes as CSV"),
  ]);
}

/**
 * @param {MapLibreMap} map
 * @param {ZoneCollection} zones
 * @param {string} kind
 * @param {string} column
 * @param {number} maximum The fraction that gets the darkest colour.
 */
function addZoneLayers(map, zones, kind, column, maximum) {
  const stops = RAMP_COLOURS.flatMap((colour, index) => [(maximum * index) / (RAMP_COLOURS.length - 1), colour]);
  /** @type {ExpressionSpecification} */
  const basis = ["coalesce", ["get", `${kind}_basis`], "none"];
  map.addSource(SOURCE, { type: "geojson", data: zones });
  map.addLayer(
    {
      id: "zone-fills",
      type: "fill",
      source: SOURCE,
      paint: {
        "fill-color": ["interpolate", ["linear"], ["coalesce", ["get", column], 0], ...stops],
        "fill-opacity": ["match", basis, "none", 0, "predicted", 0.35, 0.75],
      },
    },
    ANCHORS.zones,
  );
  map.addLayer(
    {
      id: "zone-outlines",
      type: "line",
      source: SOURCE,
      paint: {
        "line-color": getMapColours().ink,
        "line-width": 1.5,
        "line-dasharray": ["match", basis, "predicted", ["literal", [2, 2]], ["literal", [1, 0]]],
      },
    },
    ANCHORS.zones,
  );
  map.addLayer(
    {
      id: "zone-names",
      type: "symbol",
      source: SOURCE,
      layout: { "text-field": ["get", "name"], "text-font": ["sans-serif"], "text-size": 12 },
      paint: { "text-halo-color": "#ffffff", "text-halo-width": 1.5 },
    },
    ANCHORS.names,
  );
}

/**
 * @param {ZoneRow[]} rows The zones that have observations of `kind`, by descending share.
 * @param {string} kind
 * @param {string} column
 * @returns {Content}
 */
function renderZoneTable(rows, kind, column) {
  if (rows.length === 0) return createElement("p", {}, "No district has such observations.");
  /** @type {(row: ZoneRow) => boolean} */
  const isPredicted = (row) => row[`${kind}_basis`] === "predicted";
  /** @type {TableRow[]} */
  const tableRows = rows.slice(0, MAX_ROW_COUNT).map((row) => {
    const text = formatFraction(row[column], row[`${column}_low`], row[`${column}_high`]);
    const heading = `${row.name}, ${formatCount(row[`${kind}_places`], "place")}`;
    return [heading, isPredicted(row) ? `${text} predicted` : text];
  });
  const note = "Predicted districts are dashed. They have too few blind labels to correct the model's errors.";
  return [
    createTable(tableRows, "Share of places (95% interval)"),
    rows.length > MAX_ROW_COUNT && createElement("p", {}, `These are the highest ${MAX_ROW_COUNT}.`),
    rows.some(isPredicted) && createElement("p", {}, note),
  ];
}
