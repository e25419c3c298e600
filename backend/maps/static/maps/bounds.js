// Bounding boxes in degrees.

/** @import { MapGeoJSONFeature, Map as MapLibreMap } from "maplibre-gl" */
/** @import { Bounds, Position, SamplingPlan } from "./types.d.ts" */

import { LngLatBounds, MercatorCoordinate } from "./maplibre.js";

const MAX_LATITUDE = 85;

/** @param {number} latitude */
export const clampLatitude = (latitude) => Math.max(-MAX_LATITUDE, Math.min(MAX_LATITUDE, latitude));

/**
 * @param {MapLibreMap} map
 * @returns {Bounds}
 */
export function getViewBounds(map) {
  const bounds = map.getBounds();
  if (bounds.getEast() - bounds.getWest() >= 360) return [-180, bounds.getSouth(), 180, bounds.getNorth()];
  return [...bounds.getSouthWest().wrap().toArray(), ...bounds.getNorthEast().wrap().toArray()];
}

/**
 * @param {MapGeoJSONFeature} marker
 * @returns {Position}
 */
export function getMarkerPosition({ geometry }) {
  if (geometry.type !== "Point") throw new TypeError(`marker: expected a Point, got a ${geometry.type}`);
  return [geometry.coordinates[0], geometry.coordinates[1]];
}

/**
 * @param {MapGeoJSONFeature[]} markers
 * @param {number} margin Added on each side, as a fraction of the web map's width.
 * @returns {Bounds}
 */
export function getMarkerBounds(markers, margin) {
  const coordinates = markers.map((marker) => MercatorCoordinate.fromLngLat(getMarkerPosition(marker)));
  const xValues = coordinates.map(({ x }) => x);
  const yValues = coordinates.map(({ y }) => y);
  const southWest = new MercatorCoordinate(Math.min(...xValues) - margin, Math.max(...yValues) + margin);
  const northEast = new MercatorCoordinate(Math.max(...xValues) + margin, Math.min(...yValues) - margin);
  return [...southWest.toLngLat().wrap().toArray(), ...northEast.toLngLat().wrap().toArray()];
}

/**
 * @param {SamplingPlan[]} plans
 * @returns {Bounds | undefined}
 */
export function getPlanBounds(plans) {
  const bounds = new LngLatBounds();
  for (const { longitude, latitude } of plans.flatMap((plan) => plan.points)) bounds.extend([longitude, latitude]);
  if (bounds.isEmpty()) return undefined;
  return [bounds.getWest(), bounds.getSouth(), bounds.getEast(), bounds.getNorth()];
}
