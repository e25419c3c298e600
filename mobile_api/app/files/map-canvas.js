// The map's element: its canvas, gestures, buttons, scale bar and north arrow.

import { _, createButton, h } from "./dom.js";
import { formatDistance } from "./format.js";
import { drawMap } from "./map-drawing.js";
import { findCentre, MapView } from "./map-view.js";

const TAP_RADIUS_PX = 28;
/** A pointer that travels further is a drag, not a tap. */
const MAX_TAP_TRAVEL_PX = 8;
const MAX_SCALE_BAR_PX = 110;
/** @type {Record<string, (view: MapView) => void>} */
const KEY_ACTIONS = {
  ArrowLeft: (view) => view.pan(40, 0),
  ArrowRight: (view) => view.pan(-40, 0),
  ArrowUp: (view) => view.pan(0, 40),
  ArrowDown: (view) => view.pan(0, -40),
  "+": (view) => view.zoom(2),
  "-": (view) => view.zoom(0.5),
};

/**
 * @param {MapContent} content read at each redraw
 * @param {AbortSignal} signal
 * @param {(point?: MapPoint) => void} onSelect
 */
export function createMap(content, signal, onSelect) {
  const view = new MapView();
  const canvas = h("canvas", { tabIndex: 0, role: "img", ariaLabel: _("Map") });
  const scaleBar = h(".scale-bar");
  /** @type {DrawnPoint[]} */
  let drawn = [];
  let isRedrawScheduled = false;
  /** Applied at each redraw until the user moves the map. @type {{centre: Coordinates, points: Coordinates[]} | undefined} */
  let extent;
  let isMoved = false;

  function redraw() {
    if (isRedrawScheduled) return;
    isRedrawScheduled = true;
    requestAnimationFrame(() => {
      isRedrawScheduled = false;
      if (extent && !isMoved) view.fit(extent.centre, extent.points, Math.min(canvas.clientWidth, canvas.clientHeight));
      drawn = drawMap(canvas, view, content);
      const { metres, widthPx } = view.getScaleBar(MAX_SCALE_BAR_PX);
      scaleBar.style.width = `${widthPx}px`;
      scaleBar.textContent = formatDistance(metres);
    });
  }

  /** @param {(view: MapView) => void} change */
  function move(change) {
    isMoved = true;
    change(view);
    redraw();
  }

  /** @param {Coordinates[]} points @param {Coordinates} [centre] by default, that of `points` */
  function fit(points, centre) {
    if (centre || points.length) extent = { points, centre: centre ?? findCentre(points) };
    isMoved = false;
    redraw();
  }

  addGestures(canvas, move, (tap) => {
    const distances = drawn.map(({ x, y }) => Math.hypot(x - tap.x, y - tap.y));
    onSelect(drawn[distances.indexOf(Math.min(TAP_RADIUS_PX, ...distances))]?.point);
  });
  const observer = new ResizeObserver(redraw);
  observer.observe(canvas);
  signal.addEventListener("abort", () => observer.disconnect());
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw, { signal });

  /** @param {string} key @param {string} ariaLabel */
  const createZoomButton = (key, ariaLabel) =>
    Object.assign(
      createButton(key, () => move(KEY_ACTIONS[key])),
      { ariaLabel },
    );
  const element = h(
    ".map",
    canvas,
    h(".north", { ariaHidden: "true" }, "↑", h("br"), _("North")),
    h(".zoom", createZoomButton("+", _("Zoom in")), createZoomButton("-", _("Zoom out"))),
    scaleBar,
  );
  /** @param {Coordinates} centre */
  const panTo = (centre) => move(() => view.setCentre(centre));
  return { element, redraw, fit, panTo, hasMoved: () => isMoved };
}

/**
 * Pan with one pointer or the arrow keys, and zoom with two pointers, the wheel or the + and - keys.
 * @param {HTMLCanvasElement} canvas
 * @param {(change: (view: MapView) => void) => void} move
 * @param {(pixel: {x: number, y: number}) => void} onTap
 */
function addGestures(canvas, move, onTap) {
  /** @type {Map<number, {x: number, y: number}>} */
  const pointers = new Map();
  let travelPx = 0;
  /** @param {MouseEvent} event */
  const getPixel = (event) => ({
    x: event.offsetX - canvas.clientWidth / 2,
    y: event.offsetY - canvas.clientHeight / 2,
  });

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    travelPx = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, getPixel(event));
  };
  canvas.onpointermove = (event) => {
    const from = pointers.get(event.pointerId);
    if (!from) return;
    const to = getPixel(event);
    const other = [...pointers.values()].find((pixel) => pixel !== from);
    pointers.set(event.pointerId, to);
    travelPx += Math.hypot(to.x - from.x, to.y - from.y);
    if (!other) return move((view) => view.pan(to.x - from.x, to.y - from.y));
    const [before, after] = [from, to].map(({ x, y }) => Math.max(1, Math.hypot(x - other.x, y - other.y)));
    move((view) => view.zoom(after / before, other.x, other.y));
  };
  canvas.onpointerup = (event) => {
    if (pointers.delete(event.pointerId) && travelPx < MAX_TAP_TRAVEL_PX) onTap(getPixel(event));
  };
  canvas.onpointercancel = ({ pointerId }) => pointers.delete(pointerId);
  canvas.onwheel = (event) => {
    event.preventDefault();
    const { x, y } = getPixel(event);
    move((view) => view.zoom(2 ** (-event.deltaY / 200), x, y));
  };
  canvas.onkeydown = (event) => {
    if (!(event.key in KEY_ACTIONS)) return;
    event.preventDefault();
    move(KEY_ACTIONS[event.key]);
  };
}
