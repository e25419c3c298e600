// The page's entry point: login, creation of the map, and event listeners.

/** @import { Query } from "./types.d.ts" */

import { clearToken, fetchCollections, getAuthorizationHeaders, getToken, HttpError, setToken } from "./api.js";
import { drawButton, MapController, showError } from "./controller.js";
import { getElement, pageSettings } from "./dom.js";
import { campaignSelect, filterForm, readUrlState, setOptions, soilMapSelect } from "./filters.js";
import { createMapStyle, DATA_SOURCE, MARKER_LAYERS } from "./layers.js";
import * as maplibre from "./maplibre.js";
import { addPointCounts } from "./point_counts.js";

const loginForm = getElement("#login", HTMLFormElement);
const loginLink = getElement("#login a", HTMLAnchorElement);
const logoutForm = getElement("#logout", HTMLFormElement);
const consoleLink = getElement("#console", HTMLAnchorElement);

/** Return a pair of slug and name for the token's campaign, or else for each of the session's campaigns. */
async function loadCampaignOptions() {
  if (!getToken()) return pageSettings.campaigns;
  const collections = await fetchCollections();
  return collections.map(({ id, title }) => [id, title]);
}

/** @param {boolean} isLoggedIn */
async function createMap(isLoggedIn) {
  const container = getElement("#map", HTMLElement);
  const map = new maplibre.Map({
    container,
    style: createMapStyle(isLoggedIn ? pageSettings.baseMap : null),
    hash: isLoggedIn && "view",
    attributionControl: {}, // only the credits of the data, which then fit beside the scale on a phone
    dragRotate: false,
    maxPitch: 0,
    // The base map's provider must not receive the token.
    transformRequest: (url) => ({
      url,
      headers: url.startsWith(`${location.origin}/`) ? getAuthorizationHeaders() : {},
    }),
  });
  map.keyboard.disableRotation();
  map.touchZoomRotate.disableRotation();
  map.addControl(new maplibre.NavigationControl({ showCompass: false }), "top-left");
  map.addControl(new maplibre.ScaleControl());
  map.on("error", (event) => {
    if ("sourceId" in event && event.sourceId === DATA_SOURCE) showError(event.error);
  });
  map.on("dataloading", () => container.setAttribute("aria-busy", "true"));
  map.on("idle", () => container.setAttribute("aria-busy", String(isLoggedIn && !map.getSource(DATA_SOURCE))));
  await map.once("style.load");
  addPointCounts(map);
  return map;
}

/**
 * @param {MapController} controller
 * @param {Query} state
 */
async function restoreState(controller, state) {
  const slugs = [...campaignSelect.options].map(({ value }) => value);
  const isAvailable = !state.campaign || slugs.includes(state.campaign);
  if (state.campaign && isAvailable) campaignSelect.value = state.campaign;
  const consoleUrl = pageSettings.consoleUrls[campaignSelect.value];
  consoleLink.hidden = !consoleUrl;
  if (consoleUrl) consoleLink.href = consoleUrl;
  await controller.loadCampaign(isAvailable ? state : {});
  if (!isAvailable) throw new Error(`This link is for the campaign "${state.campaign}", which you cannot open.`);
}

/**
 * @param {maplibre.Map} map
 * @param {MapController} controller
 */
function addListeners(map, controller) {
  const canvas = map.getCanvas();
  map.on("click", ({ lngLat }) => controller.handleClick(lngLat));
  map.on("dblclick", () => {
    if (controller.isDrawing) controller.toggleDrawing();
  });
  map.on("mouseenter", MARKER_LAYERS, () => canvas.classList.add("is-over-marker"));
  map.on("mouseleave", MARKER_LAYERS, () => canvas.classList.remove("is-over-marker"));
  canvas.addEventListener("keydown", ({ key }) => {
    if (key === "Enter") controller.handleClick(map.getCenter());
  });
  addEventListener("keydown", ({ key }) => {
    if (key === "Escape") controller.closePanel();
  });
  addEventListener("hashchange", ({ newURL }) => restoreState(controller, readUrlState(newURL)).catch(handleError));
  campaignSelect.onchange = () => restoreState(controller, {}).catch(handleError);
  filterForm.onchange = () => controller.applyFilters().catch(handleError);
  filterForm.onsubmit = (event) => event.preventDefault();
  soilMapSelect.onchange = () => controller.handleSoilMapChange();
  drawButton.onclick = () => controller.toggleDrawing();
  getElement("#list", HTMLButtonElement).onclick = () => controller.listView();
  getElement("#close", HTMLButtonElement).onclick = () => controller.closePanel();
}

async function initialisePage() {
  const campaignOptions = await loadCampaignOptions();
  const hasCampaigns = campaignOptions.length > 0;
  loginForm.hidden = hasCampaigns;
  filterForm.hidden = !hasCampaigns;
  campaignSelect.hidden = !hasCampaigns;
  logoutForm.hidden = !hasCampaigns && !pageSettings.hasSession;
  setOptions(campaignSelect, campaignOptions);
  const state = readUrlState(location.href); // before MapLibre writes its own view there
  const map = await createMap(hasCampaigns);
  if (!hasCampaigns) return;
  const controller = new MapController(map);
  addListeners(map, controller);
  await restoreState(controller, state);
}

/** @param {Error} error */
function handleError(error) {
  showError(error);
  if (error instanceof HttpError && error.status === 401) {
    clearToken();
    loginForm.hidden = false;
  }
}

/** The server never sees the fragment, so the link passes it to the login page. */
function updateLoginLink() {
  loginLink.search = String(new URLSearchParams({ next: location.pathname + location.hash }));
}

loginLink.onclick = updateLoginLink;
loginForm.onsubmit = (event) => {
  event.preventDefault();
  setToken(getElement("[name=token]", HTMLInputElement).value.trim());
  location.reload();
};
logoutForm.onsubmit = (event) => {
  clearToken();
  if (pageSettings.hasSession) return;
  event.preventDefault();
  location.reload();
};
matchMedia("(prefers-color-scheme: dark)").onchange = () => location.reload(); // the URL holds the state
updateLoginLink();
initialisePage().catch(handleError);
