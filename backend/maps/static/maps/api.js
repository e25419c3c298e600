// API requests, authenticated by the admin's session or by a token. The token stays in this tab and out of its URL.

/** @import { Campaign, Collection, Observation, ObservationFeature, Query } from "./types.d.ts" */
/** @import { AnalysedSample, SamplingPlan, SoilMap, SoilMapPrediction, Summary } from "./types.d.ts" */

const TOKEN_KEY = "token";
/** @type {Record<string, string>} */
const BUILT_IN_CLASS_NAMES = {
  "": "No answer yet",
  unclear: "Unclear photo",
  pit: "Pit",
  soil: "Scan or sample",
  not_soil: "Not soil",
};

export class HttpError extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const getToken = () => sessionStorage.getItem(TOKEN_KEY);
/** @param {string} token */
export const setToken = (token) => sessionStorage.setItem(TOKEN_KEY, token);
export const clearToken = () => sessionStorage.removeItem(TOKEN_KEY);

/** @returns {Record<string, string>} */
export function getAuthorizationHeaders() {
  const token = getToken();
  return token ? { Authorization: `Bearer ${token}` } : {};
}

/**
 * Fetch `url`, and throw an HttpError with the server's messages unless the status is 2xx.
 * @param {string} url
 */
export async function fetchResponse(url) {
  const response = await fetch(url, { headers: getAuthorizationHeaders() });
  if (response.ok) return response;
  const messages = await response.json().catch(() => [response.statusText]);
  throw new HttpError(Object.values(messages).flat().join(" "), response.status);
}

/**
 * @template T
 * @param {string} url
 * @returns {Promise<T>}
 */
async function fetchJson(url) {
  const response = await fetchResponse(url);
  return response.json();
}

/** Return the OGC collections, one for each campaign that the member can open. */
export async function fetchCollections() {
  /** @type {{ collections: Collection[] }} */
  const body = await fetchJson("/ogc/collections");
  return body.collections;
}

export class CampaignClient {
  /** @param {Campaign} campaign */
  constructor(campaign) {
    this.campaign = campaign;
  }

  /** @param {string} slug */
  static async load(slug) {
    return new CampaignClient(await fetchJson(`/api/v1/campaigns/${slug}`));
  }

  /**
   * @param {string} path Relative to the campaign's API root.
   * @param {Query} query
   */
  buildUrl(path, query = {}) {
    return `${location.origin}/api/v1/campaigns/${this.campaign.slug}${path}?${new URLSearchParams(query)}`;
  }

  /**
   * @param {string} id
   * @returns {Promise<Observation>}
   */
  fetchObservation(id) {
    return fetchJson(this.buildUrl(`/observations/${id}`));
  }

  /**
   * @param {string} id
   * @returns {Promise<AnalysedSample>}
   */
  fetchSample(id) {
    return fetchJson(this.buildUrl(`/analysed-samples/${id}`));
  }

  /** @param {Query} query */
  async fetchSummary(query) {
    /** @type {Summary[]} */
    const summaries = await fetchJson(this.buildUrl("/summary", query));
    return summaries[0];
  }

  /** @param {string} code */
  async fetchPropertyStatistics(code) {
    const summary = await this.fetchSummary({ classes: "soil" });
    return summary.properties.find(({ property }) => property === code);
  }

  /**
   * @param {string} id
   * @returns {Promise<ObservationFeature>}
   */
  fetchFeature(id) {
    return fetchJson(`/ogc/collections/${this.campaign.slug}/items/${id}`);
  }

  /**
   * @param {Query} query
   * @param {number} limit
   * @param {string | undefined} cursor The `nextCursor` of the previous page.
   */
  async fetchFeaturePage(query, limit, cursor) {
    const parameters = new URLSearchParams({ ...query, limit: String(limit) });
    if (cursor) parameters.set("after", cursor);
    /** @type {{ features: ObservationFeature[], links: { rel: string, href: string }[] }} */
    const { features, links } = await fetchJson(`/ogc/collections/${this.campaign.slug}/items?${parameters}`);
    const nextLink = links.find(({ rel }) => rel === "next");
    return { features, nextCursor: nextLink && new URL(nextLink.href).searchParams.get("after") };
  }

  /** Return the bounds of the visible observations, or undefined if none has a position. */
  async fetchBounds() {
    /** @type {Collection} */
    const collection = await fetchJson(`/ogc/collections/${this.campaign.slug}`);
    return collection.extent?.spatial.bbox[0];
  }

  /** @returns {Promise<SoilMap[]>} */
  fetchSoilMapVersions() {
    return fetchJson(this.buildUrl("/soil-maps/versions"));
  }

  /**
   * @param {number} id
   * @param {number} latitude
   * @param {number} longitude
   * @returns {Promise<SoilMapPrediction[]>}
   */
  fetchSoilMapPredictions(id, latitude, longitude) {
    const query = { map: String(id), latitude: String(latitude), longitude: String(longitude) };
    return fetchJson(this.buildUrl("/soil-maps/at", query));
  }

  /** @returns {Promise<SamplingPlan[]>} */
  fetchSamplingPlans() {
    return fetchJson(this.buildUrl("/sampling-plans"));
  }

  /** @param {string} kind */
  getTerms(kind) {
    return this.campaign.classes.filter((term) => term.kind === kind);
  }

  /**
   * Return the display name of a class or soil property. Two kinds may use the same `code`.
   * @param {string} kind
   * @param {string} code
   */
  getTermName(kind, code) {
    const term = this.getTerms(kind).find((candidate) => candidate.code === code);
    return term?.name ?? this.campaign.verdicts[code] ?? BUILT_IN_CLASS_NAMES[code] ?? code;
  }
}
