// What a click on the map selects: a record, a list of records, or a cell of the soil map.

/** @import { LngLat, MapGeoJSONFeature, Map as MapLibreMap } from "maplibre-gl" */
/** @import { CampaignClient } from "./api.js" */
/** @import { ListPage } from "./lists.js" */
/** @import { DetailsPanel } from "./panel.js" */
/** @import { Bounds, Content, Position, SoilMap } from "./types.d.ts" */

import { getMarkerBounds, getMarkerPosition, getViewBounds } from "./bounds.js";
import { renderFeature } from "./details.js";
import { createButton } from "./dom.js";
import { buildFilterQuery, setSelectedRecord } from "./filters.js";
import { MARKER_LAYERS, MAX_TILE_ZOOM } from "./layers.js";
import { renderListPage } from "./lists.js";
import { renderSoilMapPrediction } from "./soils.js";

const CLICK_TOLERANCE_PX = matchMedia("(pointer: coarse)").matches ? 10 : 3;
const MIN_POINT_ZOOM = 11;
const TILE_EXTENT = 4096;
const KEY_RESOLUTION = 2 ** -26; // of the server's position keys, as a fraction of the web map's width

export class MapSelection {
  #map;
  #panel;
  #client;

  /**
   * @param {MapLibreMap} map
   * @param {DetailsPanel} panel
   * @param {CampaignClient} client
   */
  constructor(map, panel, client) {
    this.#map = map;
    this.#panel = panel;
    this.#client = client;
  }

  /**
   * Select what lies at `position`. Return false if there is nothing.
   * @param {LngLat} position
   * @param {SoilMap | undefined} soilMap
   */
  selectAt(position, soilMap) {
    const { x, y } = this.#map.project(position);
    const markers = this.#map.queryRenderedFeatures(
      [
        [x - CLICK_TOLERANCE_PX, y - CLICK_TOLERANCE_PX],
        [x + CLICK_TOLERANCE_PX, y + CLICK_TOLERANCE_PX],
      ],
      { layers: MARKER_LAYERS },
    );
    const points = markers.filter((marker) => marker.layer.id === "observations");
    if (points.length > 0) this.#selectPoints(points);
    else if (markers.length > 0) this.#selectSquare(markers[0]);
    else if (soilMap) this.#show(renderSoilMapPrediction(this.#client, soilMap, position.wrap()), position.toArray());
    return markers.length > 0 || Boolean(soilMap);
  }

  /**
   * @param {string} kind
   * @param {string} id
   * @param {Position | null} position
   * @param {Content} footer
   */
  showRecord(kind, id, position, footer = null) {
    const content = renderFeature(this.#client, id, kind).then((details) => [details, footer]);
    return this.#show(content, position, `${kind}/${id}`);
  }

  async listView() {
    await this.#showList("In view", getViewBounds(this.#map), null);
    this.#panel.focus();
  }

  /**
   * Show the clicked observation, or a list where several overlap, as the photos of one plot do.
   * @param {MapGeoJSONFeature[]} points
   */
  #selectPoints(points) {
    const position = getMarkerPosition(points[0]);
    if (points.length === 1) {
      this.showRecord(points[0].properties.kind, points[0].properties.id, position);
      return;
    }
    const tileResolution = 1 / (TILE_EXTENT * 2 ** Math.min(Math.floor(this.#map.getZoom()), MAX_TILE_ZOOM));
    const margin = 2 * Math.max(tileResolution, KEY_RESOLUTION); // a tile rounds positions to these two grids
    this.#showList("Here", getMarkerBounds(points, margin), position);
  }

  /**
   * Zoom in on a count, and list its square's observations. A coarse cell never resolves into points.
   * @param {MapGeoJSONFeature} marker
   */
  #selectSquare(marker) {
    const halfWidth = 0.5 / 2 ** marker.properties.zoom;
    const center = getMarkerPosition(marker);
    const zoom = this.#map.getZoom();
    if (zoom < MIN_POINT_ZOOM) this.#map.easeTo({ center, zoom: zoom + 2 });
    // Zooming in moves the counts, so the square's centre would mark none of them.
    this.#showList("Here", getMarkerBounds([marker], halfWidth), zoom < MIN_POINT_ZOOM ? null : center);
  }

  /**
   * @param {string} title
   * @param {Bounds} bounds
   * @param {Position | null} position
   */
  #showList(title, bounds, position) {
    return this.#showListPage({ title, query: { ...buildFilterQuery(), bbox: bounds.join() }, cursors: [] }, position);
  }

  /**
   * @param {ListPage} page
   * @param {Position | null} position
   * @returns {Promise<void>}
   */
  #showListPage(page, position) {
    const content = renderListPage(this.#client, page, {
      onPage: (otherPage) => this.#showListPage(otherPage, position),
      onSelect: ({ id, properties, geometry }) => {
        const backButton = createButton("Back to the list", () => this.#showListPage(page, position));
        this.showRecord(properties.kind, id, geometry?.coordinates ?? null, backButton);
      },
    });
    return this.#show(content, position);
  }

  /**
   * @param {Promise<Content>} content
   * @param {Position | null} position
   * @param {string} record The selected record's KIND/ID, which the URL keeps.
   */
  #show(content, position, record = "") {
    setSelectedRecord(record);
    return this.#panel.show(content, position);
  }
}
