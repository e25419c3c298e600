// The searchable list of known places, the nearest first.

import { createEmptyState, createRow } from "./components.js";
import { _, createField, h, setChildren } from "./dom.js";
import { formatDistance } from "./format.js";
import { getDistanceM } from "./geodesy.js";
import { normaliseCode } from "./outbox.js";
import { hasPosition, listNearestPlaces, searchPlaces } from "./places.js";
import { watchPosition } from "./position.js";

const MAX_ROW_COUNT = 30;
/** A smaller move leaves the list as it is, so that rows do not swap under a finger. */
const REORDER_DISTANCE_M = 25;

/**
 * Return the list, and a function that reads the search text.
 * @param {Account} account
 * @param {AbortSignal} signal
 * @param {(place: Place) => Parameters<typeof createRow>[0]} getTarget
 */
export async function createPlaceList(account, signal, getTarget) {
  const searchInput = h("input", { type: "search", autocomplete: "off", oninput: showPlaces });
  const results = h(".stack");
  const getQuery = () => normaliseCode(searchInput.value);
  /** @type {Fix | undefined} */
  let origin;
  let requestCount = 0;
  let shownRows = "";

  /** @param {Place} place */
  const formatOffset = (place) =>
    origin && hasPosition(place) && _("%(distance)s away", { distance: formatDistance(getDistanceM(origin, place)) });

  /** @param {Place} place */
  const renderPlace = (place) =>
    createRow(getTarget(place), { icon: "place", title: place.code, lines: [formatOffset(place)] });

  /** @param {Place[]} places @param {string} query */
  function renderResults(places, query) {
    if (!places.length) {
      const emptyText = _("A place is a field or a pit. Add one, and all that you record there stays together.");
      return createEmptyState("place", query ? _("No place on this phone has this code.") : emptyText);
    }
    return [
      !query && h("small", origin ? _("The nearest come first.") : _("No GPS position yet.")),
      h(".list", places.map(renderPlace)),
      places.length === MAX_ROW_COUNT && h("small", _("Type a code to find any other place.")),
    ];
  }

  async function showPlaces() {
    const requestNumber = ++requestCount;
    const query = getQuery();
    const places = await (query
      ? searchPlaces(account, query, MAX_ROW_COUNT)
      : listNearestPlaces(account, origin, MAX_ROW_COUNT));
    const rows = JSON.stringify([query, origin, places]);
    if (requestNumber < requestCount || rows === shownRows) return;
    shownRows = rows;
    setChildren(results, renderResults(places, query));
  }

  const watcher = watchPosition(signal, () => {
    const fix = watcher.getFix();
    if (!fix || (origin && getDistanceM(origin, fix) < REORDER_DISTANCE_M)) return;
    origin = fix;
    showPlaces();
  });
  const channel = new BroadcastChannel("changes");
  channel.onmessage = showPlaces;
  signal.addEventListener("abort", () => channel.close());
  await showPlaces();
  return { content: [createField(_("Find by code"), searchInput), results], getQuery };
}
