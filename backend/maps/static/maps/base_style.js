// The base map's style: the built-in outline, under the operator's tiles if there are any. Any page may import it.

/** @import { ExpressionSpecification, LayerSpecification, StyleSpecification } from "maplibre-gl" */
/** @import { BaseMap } from "./types.d.ts" */

const OUTLINE_URL = `${new URL("vendor/outline/", import.meta.url)}{z}-{x}-{y}.pbf`;
const OUTLINE_MAX_ZOOM = 4;
const OUTLINE_CREDIT = "Natural Earth · GeoNames (CC BY 4.0)";
const LIGHT_COLOURS = {
  water: "#cbdfe9",
  land: "#f4f3ea",
  coast: "#9bb8c7",
  border: "#97898f",
  road: "#d5cdbb",
  building: "#e2ddd0",
  label: "#555f56",
  ink: "#1b211c",
};
const DARK_COLOURS = {
  water: "#101d27",
  land: "#2a312b",
  coast: "#41596a",
  border: "#8b8489",
  road: "#4c544b",
  building: "#384038",
  label: "#aab4a9",
  ink: "#f4f6f2",
};

export const getMapColours = () => (matchMedia("(prefers-color-scheme: dark)").matches ? DARK_COLOURS : LIGHT_COLOURS);

/**
 * @param {string} id
 * @param {string} source
 * @param {string} sourceLayer
 * @param {string} colour
 * @returns {LayerSpecification}
 */
function createFillLayer(id, source, sourceLayer, colour) {
  return {
    id,
    type: "fill",
    source,
    "source-layer": sourceLayer,
    filter: ["==", ["geometry-type"], "Polygon"],
    paint: { "fill-color": colour },
  };
}

/**
 * @param {string} id
 * @param {string} source
 * @param {string} sourceLayer
 * @param {string} colour
 * @returns {LayerSpecification}
 */
function createLineLayer(id, source, sourceLayer, colour) {
  return { id, type: "line", source, "source-layer": sourceLayer, paint: { "line-color": colour } };
}

/**
 * @param {string} id
 * @param {string} source
 * @param {string} sourceLayer
 * @param {ExpressionSpecification} filter
 * @returns {LayerSpecification}
 */
function createNameLayer(id, source, sourceLayer, filter) {
  const colours = getMapColours();
  /** @type {ExpressionSpecification} */
  const population = ["to-number", ["get", "population"]];
  return {
    id,
    type: "symbol",
    source,
    "source-layer": sourceLayer,
    filter,
    layout: {
      "text-field": ["get", "name"],
      "text-font": ["sans-serif"],
      "text-size": ["step", population, 11, 100_000, 12, 1_000_000, 14],
      "text-padding": 18,
      "symbol-sort-key": ["-", population],
    },
    paint: { "text-color": colours.label, "text-halo-color": colours.land, "text-halo-width": 1.2 },
  };
}

/**
 * Style a vector tile set. The names of Protomaps and OpenMapTiles are known, and any other layer is drawn as lines.
 * @param {string[]} names
 */
function createVectorLayers(names) {
  const colours = getMapColours();
  /** @type {(candidates: string[]) => string[]} */
  const select = (candidates) => candidates.filter((name) => names.includes(name));
  const fills = { earth: colours.land, water: colours.water, buildings: colours.building, building: colours.building };
  const fillLayers = Object.entries(fills).filter(([name]) => names.includes(name));
  const nameLayers = select(["places", "place"]);
  const borderLayers = select(["boundaries", "boundary"]);
  const skippedLayers = [...Object.keys(fills), ...nameLayers, "landcover", "landuse", "park", "transportation_name"];
  /** @type {(name: string) => string} */
  const getLineColour = (name) => {
    if (name === "waterway") return colours.coast;
    return borderLayers.includes(name) ? colours.border : colours.road;
  };
  return [
    ...fillLayers.map(([name, colour]) => createFillLayer(`base-${name}`, "base", name, colour)),
    ...names
      .filter((name) => !skippedLayers.includes(name))
      .map((name) => createLineLayer(`base-${name}`, "base", name, getLineColour(name))),
    ...nameLayers.map((name) => createNameLayer(`base-${name}`, "base", name, ["has", "name"])),
  ];
}

/**
 * @param {BaseMap | null} baseMap The operator's tiles, or null for the outline alone.
 * @returns {StyleSpecification}
 */
export function createBaseStyle(baseMap = null) {
  const colours = getMapColours();
  /** @type {ExpressionSpecification} */
  const minPopulation = ["step", ["zoom"], 1_000_000, 5, 250_000, 6, 100_000, 8, 30_000, 9, 0];
  /** @type {StyleSpecification} */
  const style = {
    version: 8,
    sources: {
      outline: { type: "vector", tiles: [OUTLINE_URL], maxzoom: OUTLINE_MAX_ZOOM, attribution: OUTLINE_CREDIT },
    },
    layers: [
      { id: "water", type: "background", paint: { "background-color": colours.water } },
      createFillLayer("land", "outline", "land", colours.land),
      createLineLayer("coasts", "outline", "land", colours.coast),
      createLineLayer("borders", "outline", "borders", colours.border),
    ],
  };
  const towns = createNameLayer("towns", "outline", "towns", [">=", ["get", "population"], minPopulation]);
  if (!baseMap) return { ...style, layers: [...style.layers, towns] };

  const { url, credit, vector_layers, ...extent } = baseMap;
  const source = { ...extent, tiles: [url.startsWith("/") ? location.origin + url : url], attribution: credit };
  const isVector = vector_layers.length > 0;
  style.sources.base = isVector ? { type: "vector", ...source } : { type: "raster", tileSize: 256, ...source };
  /** @type {LayerSpecification[]} */
  const baseLayers = isVector ? createVectorLayers(vector_layers) : [{ id: "base", type: "raster", source: "base" }];
  // A file may cover only a region, so the outline stays under it.
  return { ...style, layers: [...style.layers, towns, ...baseLayers] };
}
