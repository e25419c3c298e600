// The URLs of a place's screens. A UUID is preferred, because the server may add a suffix to the code.

import { findPlace } from "./places.js";

/** @param {Place} place */
const getPlaceKey = ({ id, code }) => id ?? encodeURIComponent(code);

/** @param {Place} place */
export const getPlaceUrl = (place) => `#place/${getPlaceKey(place)}`;

/** @param {Place} place */
export const getReportUrl = (place) => `#report/${getPlaceKey(place)}`;

/** @param {Account} account @param {string} key a route's argument: a UUID or a code */
export const findPlaceByKey = async (account, key) =>
  (await findPlace(account, { place_id: key })) ?? findPlace(account, { place: key });
