// Conditional requests for what the app fetches at every start, so that an unchanged response costs no body.

import { fetchIfChanged } from "./api.js";
import { getSetting, setSetting } from "./store.js";

/** @param {Account} account @param {string} path @returns {`response/${string}`} */
const getKey = (account, path) => `response/${account.key}${path}`;

/** The keys of the account's responses in the `settings` store. @param {Account} account */
export const getResponseRange = (account) => IDBKeyRange.bound(getKey(account, ""), getKey(account, "\uffff"));

/**
 * Return the server's current body for `path`, from the cache if it has not changed.
 * @template Body
 * @param {Account} account
 * @param {string} path relative to the campaign's URL
 * @returns {Promise<Body>}
 */
export async function fetchRevalidated(account, path) {
  const cached = await getSetting(getKey(account, path));
  const { body, etag } = await fetchIfChanged(account, path, cached?.etag);
  if (etag) await setSetting(getKey(account, path), { body, etag });
  return body ?? cached?.body;
}
