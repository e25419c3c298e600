// The map's style, and its layers of observations and of the drawn area.

/** @import { CircleLayerSpecification, ExpressionSpecification, GeoJSONSource } from "maplibre-gl" */
/** @import { LayerSpecification, Map as MapLibreMap, SymbolLayerSpecification } from "maplibre-gl" */
/** @import { BaseMap, Position } from "./types.d.ts" */

import { createBaseStyle, getMapColours } from "./base_style.js";

export const DATA_SOURCE = "data";
export const MARKER_LAYERS = ["counts", "observations"];
export const MAX_TILE_ZOOM = 18;
/** Invisible layers, from the bottom up. Each kind of data is inserted below its own, so the order is fixed. */
export const ANCHORS = { soil: "soil-anchor", zones: "zone-anchor", names: "name-anchor", plans: "plan-anchor" };
const LABEL_LAYER = "count-labels";

/** @type {ExpressionSpecification} */
const IS_CONFIRMED = ["get", "confirmed"];
/** @type {ExpressionSpecification} */
const TOTAL = ["get", "total"];
/** @type {ExpressionSpecification} */
const COUNT_RADIUS = ["interpolate", ["linear"], ["log10", TOTAL], 0, 9, 3, 13];
/** @type {ExpressionSpecification} True for one of a square's one or two features: the confirmed one, if any. */
const IS_MAIN_FEATURE = ["any", IS_CONFIRMED, ["==", ["get", "count"], TOTAL]];

/**
 * @param {string} id
 * @returns {LayerSpecification}
 */
const createAnchor = (id) => ({ id, type: "background", layout: { visibility: "none" } });

/** @param {BaseMap | null} baseMap */
export function createMapStyle(baseMap) {
  const style = createBaseStyle(baseMap);
  const firstNameIndex = style.layers.findLastIndex(({ type }) => type !== "symbol") + 1;
  style.layers.splice(firstNameIndex, 0, createAnchor(ANCHORS.soil), createAnchor(ANCHORS.zones));
  style.sources.area = { type: "geojson", data: { type: "FeatureCollection", features: [] } };
  style.layers.push(createAnchor(ANCHORS.names), createAnchor(ANCHORS.plans), {
    id: "area",
    type: "line",
    source: "area",
    paint: { "line-color": getMapColours().ink, "line-width": 2, "line-dasharray": [3, 2] },
  });
  return style;
}

/**
 * Remove a source and the layers that use it, if it exists.
 * @param {MapLibreMap} map
 * @param {string} sourceId
 */
export function removeSource(map, sourceId) {
  for (const layerId of map.getLayersOrder()) {
    if (map.getLayer(layerId)?.source === sourceId) map.removeLayer(layerId);
  }
  if (map.getSource(sourceId)) map.removeSource(sourceId);
}

/**
 * @param {string} id Also the name of the tile's layer.
 * @param {ExpressionSpecification} radius
 * @param {ExpressionSpecification} colour
 * @returns {CircleLayerSpecification}
 */
function createMarkerLayer(id, radius, colour) {
  return {
    id,
    type: "circle",
    source: DATA_SOURCE,
    "source-layer": id,
    layout: { "circle-sort-key": ["case", IS_CONFIRMED, 1, 0] },
    paint: {
      "circle-radius": radius,
      "circle-color": ["case", IS_CONFIRMED, colour, "#ffffff"],
      "circle-stroke-color": ["case", IS_CONFIRMED, "#ffffff", colour],
      "circle-stroke-width": ["case", IS_CONFIRMED, 1.5, 2.5],
    },
  };
}

/**
 * Return a dark edge under the markers of `markerId`, which separates pale colours from a pale map.
 * @param {string} markerId
 * @param {ExpressionSpecification} radius
 * @returns {CircleLayerSpecification}
 */
function createEdgeLayer(markerId, radius) {
  return {
    id: `${markerId}-edges`,
    type: "circle",
    source: DATA_SOURCE,
    "source-layer": markerId,
    paint: {
      "circle-radius": ["+", radius, ["case", IS_CONFIRMED, 2.5, 3.25]],
      "circle-opacity": ["case", IS_CONFIRMED, 0.75, 0.35],
    },
  };
}

/**
 * Return black or white, whichever is legible on `background`.
 * @param {ExpressionSpecification} background
 * @returns {ExpressionSpecification}
 */
function buildTextColour(background) {
  /** @type {(index: number, weight: number) => ExpressionSpecification} */
  const weighChannel = (index, weight) => ["*", weight, ["at", index, ["to-rgba", background]]];
  /** @type {ExpressionSpecification} */
  const luma = ["+", weighChannel(0, 0.299), weighChannel(1, 0.587), weighChannel(2, 0.114)];
  return ["case", ["all", IS_CONFIRMED, ["<", luma, 115]], "#ffffff", "#000000"];
}

/**
 * Each square has one label, with its total. A label fits its square, so collision detection is off and hides none.
 * @param {ExpressionSpecification} colour
 * @returns {SymbolLayerSpecification}
 */
function createLabelLayer(colour) {
  /** @type {ExpressionSpecification} */
  const text = [
    "step",
    TOTAL,
    ["to-string", TOTAL],
    10_000,
    ["concat", ["round", ["/", TOTAL, 1000]], "k"],
    999_500,
    ["concat", ["/", ["round", ["/", TOTAL, 100_000]], 10], "M"],
  ];
  return {
    id: LABEL_LAYER,
    type: "symbol",
    source: DATA_SOURCE,
    "source-layer": "counts",
    filter: IS_MAIN_FEATURE,
    layout: {
      "text-field": text,
      "text-font": ["sans-serif"],
      "text-size": 11,
      "text-allow-overlap": true,
      "text-ignore-placement": true,
    },
    paint: { "text-color": buildTextColour(colour) },
  };
}

/**
 * @param {MapLibreMap} map
 * @param {string} tileUrl
 * @param {ExpressionSpecification} colour
 */
export function showObservations(map, tileUrl, colour) {
  removeSource(map, DATA_SOURCE);
  map.addSource(DATA_SOURCE, { type: "vector", tiles: [tileUrl], maxzoom: MAX_TILE_ZOOM });
  /** @type {Record<string, ExpressionSpecification>} */
  const radii = {
    // In a square that has both, the ring of the predicted ones surrounds the disc of the confirmed ones.
    counts: ["+", COUNT_RADIUS, ["case", IS_CONFIRMED, 0, IS_MAIN_FEATURE, -1, 1.5]],
    observations: ["case", IS_CONFIRMED, 7, 3.5],
  };
  for (const id of MARKER_LAYERS) {
    map.addLayer(createEdgeLayer(id, radii[id]), "area");
    map.addLayer(createMarkerLayer(id, radii[id], colour), "area");
  }
  map.addLayer(createLabelLayer(colour));
}

/**
 * @param {MapLibreMap} map
 * @param {Position[]} vertices
 */
export function showAreaOutline(map, vertices) {
  /** @type {GeoJSONSource | undefined} */
  const source = map.getSource("area");
  source?.setData({ type: "MultiLineString", coordinates: vertices.length > 1 ? [vertices] : [] });
}
