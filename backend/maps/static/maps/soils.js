// Soil maps under the observations, and the points of sampling plans.

/** @import { LngLat, Map as MapLibreMap, SymbolLayerSpecification } from "maplibre-gl" */
/** @import { CampaignClient } from "./api.js" */
/** @import { SamplingPlan, SoilMap, SoilMapPrediction } from "./types.d.ts" */

import { createClassLegend, createStopLegend } from "./colours.js";
import { createElement } from "./dom.js";
import { formatPercent, formatPropertyValue, formatVersion } from "./formatting.js";
import { ANCHORS, removeSource } from "./layers.js";

/**
 * @param {MapLibreMap} map
 * @param {CampaignClient} client
 * @param {SoilMap | undefined} soilMap Undefined to show none.
 */
export function showSoilMap(map, client, soilMap) {
  removeSource(map, "soil");
  if (!soilMap) return;
  const tileUrl = client.buildUrl(`/soil-maps/${soilMap.id}/tiles/{z}/{x}/{y}.png`);
  map.addSource("soil", { type: "raster", tileSize: 256, tiles: [tileUrl] });
  map.addLayer(
    { id: "soil", type: "raster", source: "soil", paint: { "raster-opacity": 0.9, "raster-resampling": "nearest" } },
    ANCHORS.soil,
  );
}

/** @param {SoilMap} soilMap */
export function renderSoilMapLegend(soilMap) {
  const { classes, stops = [] } = soilMap.legend;
  return [
    createElement("h2", {}, formatVersion(soilMap)),
    classes ? createClassLegend(classes) : createStopLegend(stops, soilMap.unit),
    createElement("p", {}, soilMap.accuracy),
  ];
}

/** @param {SoilMapPrediction} prediction */
function formatPrediction(prediction) {
  const text =
    "soil" in prediction
      ? `${prediction.soil}, ${formatPercent(prediction.probability)}`
      : formatPropertyValue(prediction);
  return prediction.is_extrapolated ? `${text}, beyond the training range` : text;
}

/**
 * @param {CampaignClient} client
 * @param {SoilMap} soilMap
 * @param {LngLat} position
 */
export async function renderSoilMapPrediction(client, soilMap, position) {
  const [prediction] = await client.fetchSoilMapPredictions(soilMap.id, position.lat, position.lng);
  return [
    createElement("h2", {}, formatVersion(soilMap)),
    createElement("p", {}, prediction ? formatPrediction(prediction) : "The map has no value here."),
  ];
}

/**
 * @param {string} id
 * @param {SymbolLayerSpecification["layout"]} layout
 * @returns {SymbolLayerSpecification}
 */
function createPlanLayer(id, layout) {
  return {
    id,
    type: "symbol",
    source: "plans",
    layout: { "text-font": ["sans-serif"], ...layout },
    paint: { "text-halo-color": "#ffffff", "text-halo-width": 1.5 },
  };
}

/**
 * @param {MapLibreMap} map
 * @param {SamplingPlan[]} plans
 */
export function showSamplingPlans(map, plans) {
  const points = plans.flatMap((plan) => plan.points);
  removeSource(map, "plans");
  map.addSource("plans", {
    type: "geojson",
    data: {
      type: "FeatureCollection",
      features: points.map(({ code, longitude, latitude }) => ({
        type: "Feature",
        properties: { code },
        geometry: { type: "Point", coordinates: [longitude, latitude] },
      })),
    },
  });
  map.addLayer(
    createPlanLayer("plans", {
      "text-field": "×",
      "text-size": 24,
      "text-allow-overlap": true,
      "text-ignore-placement": true,
    }),
    ANCHORS.plans,
  );
  const codeLayer = createPlanLayer("codes", {
    "text-field": ["get", "code"],
    "text-size": 11,
    "text-offset": [0, 1.3],
  });
  map.addLayer({ ...codeLayer, minzoom: 12 }, ANCHORS.plans);
}

/** @param {SamplingPlan[]} plans */
export function renderSamplingPlanLegend(plans) {
  const names = plans.map((plan) => plan.name);
  return names.length > 0 && createElement("p", {}, `× Planned: ${names.join(", ")}`);
}
