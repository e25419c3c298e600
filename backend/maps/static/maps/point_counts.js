// The number beside a marker that stands for several observations at one position.

/** @import { GeoJSONSource, Map as MapLibreMap } from "maplibre-gl" */
/** @import { Position } from "./types.d.ts" */

import { getMapColours } from "./base_style.js";
import { getMarkerPosition } from "./bounds.js";

const SOURCE_ID = "point-counts";

/**
 * Return the positions in view that have several points, each with their number.
 * @param {MapLibreMap} map
 * @returns {[Position, number][]}
 */
function countCoincidentPoints(map) {
  const points = map.getLayer("observations") ? map.queryRenderedFeatures({ layers: ["observations"] }) : [];
  // A point near the edge of a tile is in the neighbouring tile too.
  const distinctPoints = new Map(points.map((point) => [point.properties.id, getMarkerPosition(point)]));
  /** @type {Map<string, [Position, number]>} */
  const counts = new Map();
  for (const position of distinctPoints.values()) {
    const [, count] = counts.get(position.join()) ?? [position, 0];
    counts.set(position.join(), [position, count + 1]);
  }
  return [...counts.values()].filter(([, count]) => count > 1);
}

/** @param {MapLibreMap} map */
export function addPointCounts(map) {
  const { ink, land } = getMapColours();
  map.addSource(SOURCE_ID, { type: "geojson", data: { type: "FeatureCollection", features: [] } });
  map.addLayer({
    id: SOURCE_ID,
    type: "symbol",
    source: SOURCE_ID,
    layout: {
      "text-field": ["concat", "×", ["get", "count"]],
      "text-font": ["sans-serif"],
      "text-size": 13,
      "text-anchor": "left",
      "text-offset": [1.5, 0], // outside the ring of a selected point
    },
    paint: { "text-color": ink, "text-halo-color": land, "text-halo-width": 1.5 },
  });
  let shownCounts = "[]";
  map.on("idle", () => {
    const counts = countCoincidentPoints(map);
    if (JSON.stringify(counts) === shownCounts) return; // setData causes another idle event
    shownCounts = JSON.stringify(counts);
    /** @type {GeoJSONSource | undefined} */
    const source = map.getSource(SOURCE_ID);
    source?.setData({
      type: "FeatureCollection",
      features: counts.map(([coordinates, count]) => ({
        type: "Feature",
        geometry: { type: "Point", coordinates },
        properties: { count },
      })),
    });
  });
}
