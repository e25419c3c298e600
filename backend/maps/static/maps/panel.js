// The details panel, and the marker of the position that it describes.

/** @import { Map as MapLibreMap } from "maplibre-gl" */
/** @import { Content, Position } from "./types.d.ts" */

import { createElement, getElement, setChildren } from "./dom.js";
import { Marker } from "./maplibre.js";

const MARKER_CLEARANCE_PX = 40;
const panelElement = getElement("#panel", HTMLElement);
const detailsElement = getElement("#details", HTMLElement);

export class DetailsPanel {
  #marker = new Marker({ element: createElement("div", { className: "selection-marker", ariaHidden: "true" }) });
  #requestId = 0; // so that a slow response cannot overwrite a later one
  #map;

  /** @param {MapLibreMap} map */
  constructor(map) {
    this.#map = map;
  }

  /**
   * @param {Content | Promise<Content>} pendingContent
   * @param {Position | null} position The position to mark.
   */
  async show(pendingContent, position = null) {
    this.#requestId += 1;
    const requestId = this.#requestId;
    if (position) this.#marker.setLngLat(position).addTo(this.#map);
    else this.#marker.remove();
    const content = await Promise.resolve(pendingContent).catch((error) => createElement("p", {}, error.message));
    if (requestId !== this.#requestId) return;
    const hadFocus = detailsElement.contains(document.activeElement);
    panelElement.hidden = false;
    setChildren(detailsElement, content);
    panelElement.scrollTop = 0;
    if (hadFocus) this.focus();
    if (position) this.#uncoverMarker();
  }

  hide() {
    this.#requestId += 1;
    if (panelElement.contains(document.activeElement)) this.#map.getCanvas().focus();
    this.#marker.remove();
    panelElement.hidden = true;
    setChildren(detailsElement, null);
  }

  focus() {
    panelElement.focus();
  }

  /** Pan the map if the panel covers the marker. */
  #uncoverMarker() {
    const marker = this.#marker.getElement().getBoundingClientRect();
    const panel = panelElement.getBoundingClientRect();
    const isCovered = marker.right > panel.left && marker.left < panel.right && marker.top < panel.bottom;
    const isOverMap = panel.top < this.#map.getCanvas().getBoundingClientRect().bottom - 1;
    if (isCovered && isOverMap) this.#map.panBy([marker.right - panel.left + MARKER_CLEARANCE_PX, 0]);
  }
}
