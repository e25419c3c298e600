// The stored form of a place, with the keys by which the `places` store is indexed.

const BANDS_PER_DEGREE = 100;

/** Return the form in which the codes of places and bags are compared. @param {string} code */
export const getCodeKey = (code) => code.toUpperCase();

/** @param {number} latitude */
export const getBand = (latitude) => Math.floor(latitude * BANDS_PER_DEGREE);

/**
 * Copy only the keys that may be cached: not `farmer` or `consented_at`.
 * @param {Pick<Account, "key">} account
 * @param {Place} place
 * @param {number} [serverKey]
 * @returns {PlaceRow}
 */
export function toPlaceRow(account, { id, code, latitude, longitude, isExternal }, serverKey) {
  const codeKey = getCodeKey(code);
  const band = typeof latitude === "number" ? getBand(latitude) : undefined;
  const key = serverKey ?? id ?? codeKey;
  return { account: account.key, key, codeKey, band, id, code, latitude, longitude, isExternal };
}
