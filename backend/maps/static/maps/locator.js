// A small, fixed map of one position on the built-in outline, for pages outside the map.

import { createBaseStyle } from "./base_style.js";
import { Map as MapView } from "./maplibre.js";

const ZOOM = 5.5;

const container = /** @type {HTMLElement} */ (document.getElementById("locator-map"));
try {
  new MapView({
    container,
    style: createBaseStyle(),
    center: [Number(container.dataset.longitude), Number(container.dataset.latitude)],
    zoom: ZOOM,
    interactive: false,
    attributionControl: false,
  });
} catch (error) {
  container.hidden = true; // as without WebGL; the page also gives the position as text
  console.warn(error);
}
