// A page of the observations and samples at one position, in one square, or in view.

/** @import { CampaignClient } from "./api.js" */
/** @import { Content, ObservationFeature, Query } from "./types.d.ts" */
/**
 * @typedef {object} ListPage
 * @property {string} title
 * @property {Query} query
 * @property {string[]} cursors The `after` parameter of each page but the first, up to this one.
 */
/** @typedef {{ onSelect: (feature: ObservationFeature) => void, onPage: (page: ListPage) => void }} ListHandlers */

import { createClassSwatch } from "./colours.js";
import { createButton, createElement } from "./dom.js";
import { formatObservationTime } from "./formatting.js";
import { formatSampleName, SAMPLE_KIND } from "./samples.js";

const PAGE_SIZE = 10;

/**
 * @param {CampaignClient} client
 * @param {ListPage} page
 * @param {ListHandlers} handlers
 * @returns {Promise<Content>}
 */
export async function renderListPage(client, page, { onSelect, onPage }) {
  const { title, query, cursors } = page;
  const { features, nextCursor } = await client.fetchFeaturePage(query, PAGE_SIZE, cursors.at(-1));
  if (features.length === 0) return createElement("h2", {}, `${title}: nothing`);
  const items = features.map((feature) => {
    const button = createElement("button", { onclick: () => onSelect(feature) }, describeFeature(client, feature));
    return createElement("li", {}, button);
  });
  const offset = cursors.length * PAGE_SIZE;
  const hasPages = Boolean(nextCursor) || offset > 0;
  return [
    createElement("h2", {}, `${title}: ${hasPages ? `${offset + 1} to ` : ""}${offset + features.length}`),
    createElement("ul", { className: "records" }, items),
    createElement(
      "div",
      { className: "button-row" },
      offset > 0 && createButton("Previous", () => onPage({ ...page, cursors: cursors.slice(0, -1) })),
      nextCursor && createButton("Next", () => onPage({ ...page, cursors: [...cursors, nextCursor] })),
    ),
  ];
}

/**
 * @param {CampaignClient} client
 * @param {ObservationFeature} feature
 */
function describeFeature(client, { properties }) {
  const isSample = properties.kind === SAMPLE_KIND;
  const name = isSample ? formatSampleName(properties) : client.getTermName(properties.kind, properties.class);
  const time = formatObservationTime(properties, client.campaign.time_zone);
  const status = properties.confirmed ? "Confirmed" : "Not confirmed";
  return [
    createClassSwatch(properties.class),
    name,
    createElement("small", {}, isSample ? "Lab results" : `${status} · ${time}`),
  ];
}
