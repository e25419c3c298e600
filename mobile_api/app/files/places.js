// Looks up an account's cached places. Every query uses an index, because an account may have tens of thousands.
// A place is identified by its UUID if it has one, because the server may add a suffix to its code.

import { getDistanceM, METRES_PER_DEGREE } from "./geodesy.js";
import { getBand, getCodeKey, toPlaceRow } from "./place-rows.js";
import { getAccountRange, getResult, readStores, writeStores } from "./store.js";

/** Up to this many places are read at once, and not by area. */
const MAX_SCAN_COUNT = 500;
/** Half the heights of the areas that are searched in turn, in degrees: from 100 m to 100 km. */
const SEARCH_RADII = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1];

/** @param {Place} [place] */
export const toPlaceFields = (place) => ({ place: place?.code ?? "", place_id: place?.id ?? "" });

/** Return whether `fields` name `place`. @param {Pick<Metadata, "place" | "place_id">} fields @param {Place} place */
export const isAtPlace = ({ place: code, place_id: id }, place) =>
  id ? id === place.id : getCodeKey(code ?? "") === getCodeKey(place.code);

/** @param {Place} place @returns {place is Place & Coordinates} */
export const hasPosition = (place) => typeof place.latitude === "number" && typeof place.longitude === "number";

/**
 * `findPlace`, inside a transaction.
 * @param {Stores} stores
 * @param {Pick<Account, "key">} account
 * @param {Pick<Metadata, "place" | "place_id">} [fields]
 */
export const findPlaceRow = ({ places }, { key }, { place: code, place_id: id } = {}) =>
  getResult(id ? places.index("id").get([key, id]) : places.index("code").get([key, getCodeKey(code ?? "")]));

/** @param {Account} account @param {Pick<Metadata, "place" | "place_id">} [fields] @returns {Promise<Place | undefined>} */
export const findPlace = (account, fields) => readStores((stores) => findPlaceRow(stores, account, fields));

/** @param {Account} account */
export const countPlaces = (account) => readStores(({ places }) => getResult(places.count(getAccountRange(account))));

/**
 * Return up to `count` places whose code starts with `prefix`, in the order of their codes.
 * @param {Account} account
 * @param {string} prefix
 * @param {number} count
 * @returns {Promise<Place[]>}
 */
export function searchPlaces({ key }, prefix, count) {
  const codeKey = getCodeKey(prefix);
  const range = IDBKeyRange.bound([key, codeKey], [key, `${codeKey}\uffff`]);
  return readStores(({ places }) => getResult(places.index("code").getAll(range, count)));
}

/**
 * Return the places within `bounds`.
 * @param {Account} account
 * @param {Bounds} bounds
 * @returns {Promise<(Place & Coordinates)[]>}
 */
async function listPlacesInBounds({ key }, { south, west, north, east }) {
  const firstBand = getBand(south);
  const bandCount = getBand(north) - firstBand + 1;
  const ranges = Array.from({ length: bandCount }, (_value, index) =>
    IDBKeyRange.bound([key, firstBand + index, west], [key, firstBand + index, east]),
  );
  const bands = await readStores(({ places }) =>
    Promise.all(ranges.map((range) => getResult(places.index("position").getAll(range)))),
  );
  return /** @type {Place[]} */ (bands.flat())
    .filter(hasPosition)
    .filter(
      ({ latitude, longitude }) => latitude >= south && latitude <= north && longitude >= west && longitude <= east,
    );
}

/**
 * Return up to `count` places, the nearest to `position` first. Those without a position, or among many places those
 * over 100 km away, follow in the order of their codes.
 * @param {Account} account
 * @param {Coordinates | undefined} position
 * @param {number} count
 * @returns {Promise<Place[]>}
 */
export async function listNearestPlaces(account, position, count) {
  if (!position) return searchPlaces(account, "", count);
  const isMany = (await countPlaces(account)) > MAX_SCAN_COUNT;
  const byCode = await searchPlaces(account, "", isMany ? count : MAX_SCAN_COUNT);
  const nearby = isMany ? await searchOutwards(account, position, count) : byCode.filter(hasPosition);
  nearby.sort((first, second) => getDistanceM(position, first) - getDistanceM(position, second));
  const others = byCode.filter((place) => !nearby.some((other) => isAtPlace(toPlaceFields(other), place)));
  return [...nearby, ...others].slice(0, count);
}

/**
 * Return the places within the smallest of `SEARCH_RADII` that has at least `count`.
 * @param {Account} account
 * @param {Coordinates} position
 * @param {number} count
 */
async function searchOutwards(account, position, count) {
  const { latitude, longitude } = position;
  /** @type {(Place & Coordinates)[]} */
  let places = [];
  for (const radius of SEARCH_RADII) {
    const width = radius / Math.cos((latitude * Math.PI) / 180);
    const bounds = {
      south: latitude - radius,
      west: longitude - width,
      north: latitude + radius,
      east: longitude + width,
    };
    const candidates = await listPlacesInBounds(account, bounds);
    places = candidates.filter((place) => getDistanceM(position, place) <= radius * METRES_PER_DEGREE);
    if (places.length >= count) break;
  }
  return places;
}

/**
 * Return the place with `code`. An unknown one is cached as recorded by another member.
 * @param {Account} account
 * @param {string} code
 * @returns {Promise<Place>}
 */
export const addExternalPlace = (account, code) =>
  writeStores(async (stores) => {
    const cached = await findPlaceRow(stores, account, { place: code });
    const row = cached ?? toPlaceRow(account, { code, isExternal: true });
    stores.places.put(row);
    return row;
  });
