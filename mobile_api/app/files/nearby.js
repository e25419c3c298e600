// The map screen: planned points, the member's places and the position, with the nearest as a list. It works offline.

import { createCard, createEmptyState, createNavigation, createRow } from "./components.js";
import { _, createButton, createLink, createScreen, h, setChildren } from "./dom.js";
import { formatDistance } from "./format.js";
import { getBearing, getDistanceM } from "./geodesy.js";
import { createMap } from "./map-canvas.js";
import { createMappedSoil } from "./mapped-soil.js";
import { getPlaceUrl } from "./place-links.js";
import { getCodeKey } from "./place-rows.js";
import { hasPosition, searchPlaces } from "./places.js";
import { createPositionNote, watchPosition } from "./position.js";

const LISTED_POINT_COUNT = 15;
const FITTED_POINT_COUNT = 6;
/** The list is sorted again after moving this far. */
const RESORT_DISTANCE_M = 10;
const DIRECTIONS = [
  _("north"),
  _("north-east"),
  _("east"),
  _("south-east"),
  _("south"),
  _("south-west"),
  _("west"),
  _("north-west"),
];

/** @param {Fix | undefined} fix @param {Coordinates} point */
function formatRoute(fix, point) {
  if (!fix) return "";
  const metres = getDistanceM(fix, point);
  const direction = DIRECTIONS.at(Math.round((4 * getBearing(fix, point)) / Math.PI)) ?? "";
  return metres < 1 ? _("Here") : _("%(distance)s %(direction)s", { distance: formatDistance(metres), direction });
}

/** A planned point whose code is that of a place becomes that place. @param {Account} account @returns {Promise<MapPoint[]>} */
async function loadPoints(account) {
  const places = await searchPlaces(account, "", 0); // 0 is no limit
  const placesByCode = new Map(places.map((place) => [getCodeKey(place.code), place]));
  const located = places.filter(hasPosition).map((place) => ({ ...place, place }));
  const planned = (account.plans ?? [])
    .flatMap(({ points }) => points)
    .map((point) => ({ ...point, place: placesByCode.get(getCodeKey(point.code)) }));
  return [...located, ...planned.filter(({ place }) => !place || !hasPosition(place))];
}

/** @param {MapPoint[]} points @param {Fix} fix */
function listNearestPoints(points, fix) {
  const ranked = points.map((point) => ({ point, metres: getDistanceM(fix, point) }));
  ranked.sort((first, second) => first.metres - second.metres);
  return ranked.slice(0, LISTED_POINT_COUNT).map(({ point }) => point);
}

/** @param {MapPoint} point */
const getPointType = ({ place }) => (place ? _("Your place") : _("Planned point"));

/** @param {MapPoint} point @param {HTMLElement} routeText */
function renderSelection(point, routeText) {
  return createCard(
    point.code,
    h("p", getPointType(point)),
    routeText,
    point.place
      ? createLink(_("Open this place"), getPlaceUrl(point.place), "primary")
      : createLink(_("I am there: record the place"), `#new-place/${encodeURIComponent(point.code)}`, "primary"),
    createLink(_("Open in a map app"), `geo:${point.latitude},${point.longitude}`),
  );
}

/** @type {ScreenRenderer} */
export async function renderNearbyScreen({ account, signal }) {
  const points = await loadPoints(account);
  /** @type {MapContent} */
  const content = { points };
  const map = createMap(content, signal, selectPoint);
  const mappedSoil = createMappedSoil(account);
  const positionStatus = h(".stack", createPositionNote(undefined, false));
  const selection = h(".stack", { tabIndex: -1 });
  const routeText = h("strong");
  const pointList = h(".list");
  const positionButton = Object.assign(createButton(_("Where I am"), showSurroundings), { disabled: true });
  let nearestPoints = points.slice(0, LISTED_POINT_COUNT);
  /** @type {Fix | undefined} */
  let sortedFix;

  /** @param {MapPoint} [point] */
  function selectPoint(point) {
    content.selected = point;
    routeText.textContent = point ? formatRoute(content.fix, point) : "";
    setChildren(selection, point && renderSelection(point, routeText));
    if (point) {
      selection.focus({ preventScroll: true });
      map.element.scrollIntoView();
    }
    map.redraw();
  }

  function showSurroundings() {
    map.fit(nearestPoints.slice(0, FITTED_POINT_COUNT), content.fix);
  }

  /** @param {MapPoint} point */
  function renderRow(point) {
    const lines = [formatRoute(content.fix, point), getPointType(point)];
    function showOnMap() {
      map.panTo(point);
      selectPoint(point);
    }
    return createRow(showOnMap, { icon: point.place ? "place" : "map", title: point.code, lines });
  }

  const watcher = watchPosition(signal, () => {
    const fix = watcher.getFix();
    const isFirstFix = !sortedFix;
    const hasMoved = fix && (!content.fix || !sortedFix || getDistanceM(sortedFix, fix) > RESORT_DISTANCE_M);
    content.fix = fix;
    if (hasMoved) {
      sortedFix = fix;
      nearestPoints = listNearestPoints(points, fix);
      if (isFirstFix && !map.hasMoved()) showSurroundings();
    }
    if (hasMoved || !fix) setChildren(pointList, nearestPoints.map(renderRow));
    if (content.selected) routeText.textContent = formatRoute(fix, content.selected);
    setChildren(positionStatus, createPositionNote(fix, watcher.isDenied));
    positionButton.disabled = !fix;
    mappedSoil.update(fix);
    map.redraw();
  });

  map.fit(points);
  setChildren(pointList, nearestPoints.map(renderRow));
  const legend = [h("span.position", _("You")), h("span", _("Your place")), h("span.planned", _("Planned point"))];
  const main = [
    map.element,
    selection,
    h("small.map-legend", legend),
    h(".row", positionButton, points.length > 0 && createButton(_("Show all"), () => map.fit(points))),
    positionStatus,
    mappedSoil.element,
    points.length ? pointList : createEmptyState("map", _("Your places and the planned points will show here.")),
    createLink(_("New place"), "#new-place"),
  ];
  return createScreen(_("Map"), main, [], { backUrl: null, navigation: createNavigation("#around") });
}
