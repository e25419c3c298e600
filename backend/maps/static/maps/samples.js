// The details panel's content for an analysed sample with no scan.

/** @import { CampaignClient } from "./api.js" */
/** @import { Content, SampleProperties, TableRow } from "./types.d.ts" */

import { createElement, createTable, pageSettings } from "./dom.js";
import { formatPropertyValue } from "./formatting.js";

export const SAMPLE_KIND = "sample";

/**
 * @param {CampaignClient} client
 * @param {string} id
 * @returns {Promise<Content>}
 */
export async function renderSample(client, id) {
  const { sample, place, top_cm, bottom_cm, position_is_exact, properties } = await client.fetchSample(id);
  /** @type {TableRow[]} */
  const rows = Object.entries(properties).map(([code, value]) => [
    [client.getTermName("spectrum", code), value.method].filter(Boolean).join(", "),
    formatPropertyValue(value),
  ]);
  return [
    createElement("h2", {}, "Lab results"),
    createTable(rows),
    createElement("p", {}, [place, sample, formatSampleDepths({ top_cm, bottom_cm })].filter(Boolean).join(" · ")),
    createReportLink(client, place),
    !position_is_exact && createElement("p", {}, "It lies somewhere within a cell of 0.2°."),
  ];
}

/**
 * Return a link to the report of `place`, for a curator with a session.
 * @param {CampaignClient} client
 * @param {string | null} place
 */
export function createReportLink(client, place) {
  if (!place || !pageSettings.consoleUrls[client.campaign.slug]) return null;
  const href = client.buildUrl(`/places/${encodeURIComponent(place)}/report`);
  return createElement("p", {}, createElement("a", { href }, "The place's report"));
}

/** @param {SampleProperties} sample */
export const formatSampleName = (sample) =>
  [sample.sample ?? "Sample", formatSampleDepths(sample)].filter(Boolean).join(", ");

/** @param {Pick<SampleProperties, "top_cm" | "bottom_cm">} sample */
function formatSampleDepths({ top_cm, bottom_cm }) {
  const depths = [top_cm, bottom_cm].filter((depth) => depth !== null);
  return depths.length > 0 ? `${depths.join(" to ")} cm` : "";
}
