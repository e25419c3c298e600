// API requests. Only a JSON response is accepted, because a captive portal responds 200 to any URL.

import { getSetting } from "./store.js";

const BASE_TIMEOUT_MS = 60_000;

/** The server was not reached, or the response was not the server's. */
export class NetworkError extends Error {}

export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {Record<string, string | string[]>} body the messages by field, and perhaps a machine-readable `error_code`
   * @param {number} retryAfterMs
   */
  constructor(status, { error_code: errorCode, ...messagesByField }, retryAfterMs = 0) {
    super(Object.values(messagesByField).flat().join(" "));
    this.status = status;
    this.errorCode = errorCode;
    this.retryAfterMs = retryAfterMs;
  }
}

/** @param {Pick<Account, "slug">} account @param {string} path */
export const getCampaignUrl = (account, path) => `/api/v1/campaigns/${account.slug}${path}`;

/** @param {Pick<Account, "token">} account */
const getAuthHeaders = (account) => ({ Authorization: `Bearer ${account.token}` });

/** Add the chosen language. Without one, the browser sends the phone's. @param {Record<string, string>} headers */
async function addLanguageHeader(headers) {
  const language = await getSetting("language");
  return language ? { ...headers, "Accept-Language": language } : headers;
}

/**
 * Send a request and return its JSON body.
 * @template Body
 * @param {string} url
 * @param {RequestOptions} options
 * @returns {Promise<Body>}
 */
export const fetchJson = async (url, options) => (await sendRequest(url, options)).body;

/**
 * Return the JSON body and its ETag. The HTTP cache is bypassed, because responses hold personal data.
 * @param {string} url
 * @param {RequestOptions} options
 */
async function sendRequest(url, { headers = {}, method, json, form, byteCount = 0, signal }) {
  const controller = new AbortController();
  signal?.addEventListener("abort", () => controller.abort());
  const timer = setTimeout(() => controller.abort(), BASE_TIMEOUT_MS + byteCount); // allows 1 KB per second
  let response;
  let body;
  try {
    response = await fetch(url, {
      method: method ?? (json || form ? "POST" : "GET"),
      headers: await addLanguageHeader(json ? { ...headers, "Content-Type": "application/json" } : headers),
      body: json ? JSON.stringify(json) : form,
      signal: controller.signal,
      redirect: "error",
      cache: "no-store",
    });
    const hasNoBody = response.status === 304 || (response.status === 204 && method === "DELETE");
    if (hasNoBody) return { body: undefined, etag: null };
    body = await response.json();
  } catch {
    const status = response?.status;
    if (status === 413 || status === 500) throw new ApiError(status, { status: String(status) });
    throw new NetworkError();
  } finally {
    clearTimeout(timer);
  }
  if (!response.ok) throw new ApiError(response.status, body, 1000 * Number(response.headers.get("Retry-After")));
  return { body, etag: response.headers.get("ETag") };
}

/**
 * @template Body
 * @param {Pick<Account, "slug" | "token">} account
 * @param {string} path relative to the campaign's URL
 * @param {RequestOptions} [options]
 * @returns {Promise<Body>}
 */
export const fetchCampaignJson = (account, path, options) =>
  fetchJson(getCampaignUrl(account, path), {
    ...options,
    headers: { ...options?.headers, ...getAuthHeaders(account) },
  });

/**
 * Fetch `path` unless it still has the ETag `etag`. The body is then undefined.
 * @param {Account} account
 * @param {string} path relative to the campaign's URL
 * @param {string | null} [etag]
 */
export const fetchIfChanged = (account, path, etag) =>
  sendRequest(getCampaignUrl(account, path), {
    headers: { ...getAuthHeaders(account), ...(etag && { "If-None-Match": etag }) },
  });

/**
 * Return the body at `url` if its media type starts with `mediaType`, or null on any failure.
 * @param {Account} account
 * @param {string} url
 * @param {string} mediaType
 */
export async function fetchBlob(account, url, mediaType) {
  try {
    const headers = await addLanguageHeader(getAuthHeaders(account));
    const response = await fetch(url, { headers, redirect: "error", cache: "no-store" });
    return response.ok && response.headers.get("Content-Type")?.startsWith(mediaType) ? await response.blob() : null;
  } catch {
    return null;
  }
}

/** @param {Account} account @param {string} url */
export const fetchImage = (account, url) => fetchBlob(account, url, "image/");

/**
 * Return `size` bytes of a file, from `offset`. Any other response, such as a captive portal's, is a NetworkError.
 * @param {Account} account
 * @param {string} path relative to the campaign's URL
 * @param {number} offset
 * @param {number} size
 */
export async function fetchRange(account, path, offset, size) {
  const headers = { ...getAuthHeaders(account), Range: `bytes=${offset}-${offset + size - 1}` };
  const signal = AbortSignal.timeout(BASE_TIMEOUT_MS + size);
  const content = await fetch(getCampaignUrl(account, path), { headers, signal, redirect: "error", cache: "no-store" })
    .then((response) => (response.status === 206 ? response.arrayBuffer() : undefined))
    .catch(() => undefined);
  if (!content || content.byteLength !== size) throw new NetworkError();
  return content;
}
