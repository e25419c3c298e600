// Keeps the map, its legends and the details panel consistent with the filter form.

/** @import { LngLat, Map as MapLibreMap } from "maplibre-gl" */
/** @import { Bounds, Content, Position, Query, SamplingPlan, SoilMap } from "./types.d.ts" */

import { CampaignClient, getToken } from "./api.js";
import { clampLatitude, getPlanBounds } from "./bounds.js";
import { buildPropertyStops, createClassScheme, createPropertyScheme } from "./colours.js";
import { renderSummary } from "./details.js";
import { createButton, createElement, getElement, setChildren } from "./dom.js";
import * as filters from "./filters.js";
import { showAreaOutline, showObservations } from "./layers.js";
import { DetailsPanel } from "./panel.js";
import { MapSelection } from "./selection.js";
import * as soils from "./soils.js";
import * as zones from "./zones.js";

const RECORD_ZOOM = 13;
const EXPORT_FILES = {
  "export.csv": "CSV",
  "export.geojson": "GeoJSON",
  "export.gpkg": "GeoPackage",
  "samples.csv": "Samples",
};

export const drawButton = getElement("#draw", HTMLButtonElement);

/**
 * @param {string} id
 * @param {Content} content
 */
const setSection = (id, content) => setChildren(getElement(`#${id}`, HTMLElement), content);

/** @param {{ message: string }} error */
export const showError = (error) => setSection("error", error.message);

export class MapController {
  /** @type {CampaignClient | null} */
  #client = null;
  /** @type {MapSelection | null} */
  #selection = null;
  /** @type {SoilMap[]} */
  #soilMaps = [];
  /** @type {SamplingPlan[]} */
  #plans = [];
  /** @type {Position[] | null} The vertices of the area being drawn. */
  #draftVertices = null;
  // Sequence numbers, so that a slow response cannot overwrite a later one.
  #campaignRequestId = 0;
  #layerRequestId = 0;
  #map;
  #panel;

  /** @param {MapLibreMap} map */
  constructor(map) {
    this.#map = map;
    this.#panel = new DetailsPanel(map);
  }

  /**
   * Load the campaign that is selected in the form.
   * @param {Query} state The initial values of the other fields.
   */
  async loadCampaign(state) {
    this.#campaignRequestId += 1;
    const requestId = this.#campaignRequestId;
    const client = await CampaignClient.load(filters.campaignSelect.value);
    const [soilMaps, plans, zoneLayers, observationBounds] = await Promise.all([
      client.fetchSoilMapVersions(),
      client.fetchSamplingPlans(),
      zones.fetchZoneLayers(client),
      state.view ? undefined : client.fetchBounds(),
    ]);
    if (requestId !== this.#campaignRequestId) return;
    this.#client = client;
    this.#selection = new MapSelection(this.#map, this.#panel, client);
    this.#soilMaps = soilMaps;
    this.#plans = plans;
    filters.resetFilterForm(client, soilMaps, state);
    zones.resetZoneOptions(client, zoneLayers, state);
    getElement("#plan-label", HTMLElement).hidden = plans.length === 0;
    if (!state.view) {
      const selectedBounds = this.#getSelectedSoilMap()?.bounds;
      this.#fitBounds(selectedBounds ?? observationBounds ?? soilMaps.at(0)?.bounds ?? getPlanBounds(plans));
    }
    await Promise.all([this.applyFilters(), state.selected && this.#restoreSelection(client, state)]);
  }

  async applyFilters() {
    const client = this.#client;
    if (!client) return;
    this.closePanel();
    setSection("error", null);
    this.#showArea(client);
    const plans = filters.isLayerShown("plans") ? this.#plans : [];
    soils.showSamplingPlans(this.#map, plans);
    setSection("plans", soils.renderSamplingPlanLegend(plans));
    const soilMap = this.#getSelectedSoilMap();
    soils.showSoilMap(this.#map, client, soilMap);
    setSection("soils", soilMap && soils.renderSoilMapLegend(soilMap));
    await Promise.all([
      this.#showObservations(client, soilMap),
      zones.showZoneEstimates(this.#map, client, Boolean(soilMap)),
    ]);
  }

  /** Zoom to the chosen soil map, unless it is in view, and colour the points by its property. */
  handleSoilMapChange() {
    const soilMap = this.#getSelectedSoilMap();
    if (!soilMap) return;
    filters.measureSelect.value = soilMap.property ?? "";
    const [west, south, east, north] = soilMap.bounds;
    const { lng, lat } = this.#map.getCenter().wrap();
    const isInView = west < lng && lng < east && south < lat && lat < north && this.#map.getZoom() >= 10;
    if (!isInView) this.#fitBounds(soilMap.bounds);
  }

  get isDrawing() {
    return this.#draftVertices !== null;
  }

  /** Start drawing an area, finish the one being drawn, or clear the finished one. */
  toggleDrawing() {
    if (this.isDrawing || filters.readFormState().polygon) {
      filters.setPolygonVertices(this.#draftVertices ?? []);
      this.applyFilters().catch(showError);
      return;
    }
    this.closePanel();
    this.#draftVertices = [];
    this.#map.doubleClickZoom.disable();
    this.#map.getCanvas().style.cursor = "crosshair";
    this.#map.getCanvas().focus();
    drawButton.disabled = true;
    const finishButton = createButton("Finish the area", () => this.toggleDrawing());
    this.#panel.show([createElement("p", {}, "Click the area's corners on the map."), finishButton]);
  }

  /** Close the panel, which clears the selection and cancels any drawing. */
  closePanel() {
    if (this.isDrawing) showAreaOutline(this.#map, []);
    this.#draftVertices = null;
    this.#map.doubleClickZoom.enable();
    this.#map.getCanvas().style.cursor = "";
    drawButton.disabled = false;
    filters.setSelectedRecord("");
    this.#panel.hide();
  }

  /** @param {LngLat} position */
  handleClick(position) {
    if (this.#draftVertices) {
      this.#draftVertices.push(position.toArray());
      showAreaOutline(this.#map, this.#draftVertices);
    } else if (this.#client && !this.#selection?.selectAt(position, this.#getSelectedSoilMap())) {
      this.closePanel();
      this.#showArea(this.#client);
    }
  }

  listView() {
    this.closePanel();
    this.#selection?.listView();
  }

  /**
   * @param {CampaignClient} client
   * @param {Query} state
   */
  async #restoreSelection(client, { selected, view }) {
    const [kind, id] = selected.split("/").map(encodeURIComponent);
    const { geometry } = await client.fetchFeature(id);
    if (client !== this.#client) return;
    if (geometry && !view) this.#map.jumpTo({ center: geometry.coordinates, zoom: RECORD_ZOOM });
    await this.#selection?.showRecord(kind, id, geometry?.coordinates ?? null);
  }

  /**
   * Show the drawn area's outline, summary and export links.
   * @param {CampaignClient} client
   */
  #showArea(client) {
    const { polygon } = filters.readFormState();
    const query = filters.buildFilterQuery();
    if (polygon) query.polygon = polygon;
    const vertices = filters.getPolygonVertices();
    showAreaOutline(this.#map, [...vertices, ...vertices.slice(0, 1)]);
    drawButton.textContent = polygon ? "Clear the area" : "Draw an area";
    setSection("exports", [polygon ? "Export this area:" : "Export all:", createExportLinks(client, query)]);
    if (polygon) this.#panel.show(renderSummary(client, query));
  }

  /**
   * @param {CampaignClient} client
   * @param {SoilMap | undefined} soilMap Its colours also apply to points of the same property or classes.
   */
  async #showObservations(client, soilMap) {
    this.#layerRequestId += 1;
    const requestId = this.#layerRequestId;
    const query = filters.buildFilterQuery();
    const property = client.getTerms("spectrum").find(({ code }) => code === filters.measureSelect.value);
    let scheme = createClassScheme(client, query.kind ?? "", soilMap?.legend.classes);
    if (property) {
      const sharedStops = soilMap?.property === property.code ? soilMap.legend.stops : undefined;
      const stops = sharedStops ?? buildPropertyStops(await client.fetchPropertyStatistics(property.code));
      scheme = createPropertyScheme(property, stops, Boolean(sharedStops));
      query.measure = property.code;
    }
    if (requestId !== this.#layerRequestId) return;
    showObservations(this.#map, client.buildUrl("/tiles/{z}/{x}/{y}.mvt", query), scheme.expression);
    const hasPoints = filters.isLayerShown("observations") || filters.isLayerShown("samples");
    setSection("legend", hasPoints && scheme.legend);
  }

  #getSelectedSoilMap() {
    return this.#soilMaps.find(({ id }) => String(id) === filters.soilMapSelect.value);
  }

  /** @param {Bounds | undefined} bounds */
  #fitBounds(bounds) {
    if (!bounds) return;
    const [west, south, east, north] = bounds;
    const options = { padding: 50, maxZoom: 14, animate: false };
    this.#map.fitBounds([west, clampLatitude(south), east, clampLatitude(north)], options);
  }
}

/**
 * @param {CampaignClient} client
 * @param {Query} query
 */
function createExportLinks(client, query) {
  const token = getToken();
  const parameters = token ? { ...query, token } : query;
  return Object.entries(EXPORT_FILES).map(([fileName, name]) =>
    createElement("a", { href: client.buildUrl(`/${fileName}`, parameters) }, name),
  );
}
