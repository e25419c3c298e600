// The details panel's content for one observation, and for an area.

/** @import { CampaignClient } from "./api.js" */
/** @import { ClassFraction, Content, Horizon, Observation, PropertyStatistics } from "./types.d.ts" */
/** @import { Query, Result, TableRow } from "./types.d.ts" */

import { fetchResponse } from "./api.js";
import { createCurvesChart } from "./curves.js";
import { createElement, createTable } from "./dom.js";
import {
  formatCount,
  formatFraction,
  formatNumber,
  formatObservationTime,
  formatPercent,
  formatPropertyValue,
} from "./formatting.js";
import { createReportLink, renderSample, SAMPLE_KIND } from "./samples.js";

const BASIS_NOTES = {
  confirmed: "95% interval",
  corrected: "corrected by blind review, 95% interval",
  predicted: "predictions, with too few blind labels to correct them",
};
const REPORTED = "stated";
/** @type {Record<string, string>} */
const KIND_TITLES = { leaf: "Leaves", profile: "Pits", spectrum: "Scans", site: "Sites" };

/**
 * @param {CampaignClient} client
 * @param {string} id
 * @param {string} kind
 */
export const renderFeature = (client, id, kind) =>
  (kind === SAMPLE_KIND ? renderSample : renderObservation)(client, id);

/**
 * @param {CampaignClient} client
 * @param {string} id
 * @returns {Promise<Content>}
 */
async function renderObservation(client, id) {
  const observation = await client.fetchObservation(id);
  const { kind, label, prediction, files, place, sample } = observation;
  const isConfirmed = Boolean(kind === "spectrum" ? label?.properties : label);
  const describedHorizons = observation.horizons.filter(({ source }) => source === "field");
  const isDescribed = describedHorizons.length > 0 || (kind === "profile" && files.length === 0);
  const photoResult = (isConfirmed ? label : prediction) ?? {};
  /** @type {Result} */
  const result = isDescribed ? { overlay_url: label?.overlay_url, horizons: describedHorizons } : photoResult;
  const flags = (kind === "spectrum" ? prediction : result)?.flags ?? [];
  const imageUrl = result.overlay_url ?? files.find((file) => file.picture_url)?.picture_url;
  const time = formatObservationTime(observation, client.campaign.time_zone);
  const unconfirmedTitle = prediction ? "Predicted" : "No answer yet";
  const title = isConfirmed ? "Confirmed" : unconfirmedTitle;
  return [
    createElement("h2", {}, isDescribed ? "Described" : title),
    observation.soil_class && createElement("p", {}, observation.soil_class),
    imageUrl && (await loadImage(imageUrl)),
    prediction?.curves_url && (await loadCurvesChart(prediction.curves_url)),
    createTable([...getClassRows(client, kind, result), ...getPropertyRows(client, observation)]),
    result.horizons?.some(hasEstimatedDepth) && createElement("p", {}, "~ means estimated from the photo."),
    flags.length > 0 && createElement("p", {}, `Flags: ${flags.join(", ").replaceAll("_", " ")}`),
    createElement("p", {}, [time, place, sample].filter(Boolean).join(" · ")),
    createReportLink(client, place),
    !observation.position_is_exact && createElement("p", {}, "It lies somewhere within a cell of 0.2°."),
  ];
}

/**
 * @param {CampaignClient} client
 * @param {string} kind
 * @param {Result} result
 */
function getClassRows(client, kind, result) {
  /** @type {TableRow[]} */
  const rows = result.label ? [[client.getTermName(kind, result.label), ""]] : [];
  const isUnclear = result.flags?.some((flag) => flag !== "not_sure");
  for (const { label, probability } of isUnclear ? [] : (result.top ?? [])) {
    rows.push([client.getTermName(kind, label), formatPercent(probability)]);
  }
  for (const [index, horizon] of (result.horizons ?? []).entries()) {
    const className = horizon.label ? client.getTermName(kind, horizon.label) : `Layer ${index + 1}`;
    rows.push([horizon.designation ?? className, formatDepthInterval(horizon)]);
  }
  return rows;
}

/** @param {Horizon} horizon */
function formatDepthInterval({ top_cm, bottom_cm, top_source, bottom_source }) {
  if (top_cm === undefined) return "";
  if (bottom_cm === undefined) return `from ${formatDepth(top_cm, top_source)} cm`;
  return `${formatDepth(top_cm, top_source)} to ${formatDepth(bottom_cm, bottom_source)} cm`;
}

/**
 * @param {number} depthCm
 * @param {string} [source]
 */
const formatDepth = (depthCm, source) => (source === REPORTED ? String(depthCm) : `~${Math.round(depthCm)}`);

/** @param {Horizon} horizon */
const hasEstimatedDepth = ({ top_cm, top_source, bottom_source = REPORTED }) =>
  top_cm !== undefined && (top_source !== REPORTED || bottom_source !== REPORTED);

/**
 * A lab value replaces only the prediction of the same property.
 * @param {CampaignClient} client
 * @param {Observation} observation
 * @returns {TableRow[]}
 */
function getPropertyRows(client, { kind, label, prediction }) {
  const labValues = label?.properties ?? {};
  return Object.entries({ ...prediction?.properties, ...labValues }).map(([code, value]) => [
    `${client.getTermName(kind, code)}, ${code in labValues ? "lab" : "predicted"}`,
    formatPropertyValue(value),
  ]);
}

/**
 * @param {CampaignClient} client
 * @param {Query} query
 * @returns {Promise<Content>}
 */
export async function renderSummary(client, query) {
  const { observations, confirmed, samples, classes, properties } = await client.fetchSummary(query);
  const title = `In this area: ${observations.toLocaleString("en")}, of which ${confirmed.toLocaleString("en")} confirmed`;
  // Each kind has its own denominator, so it gets its own table.
  const kinds = [...new Set(classes.map(({ kind }) => kind))];
  const classGroups = kinds.map((kind) => classes.filter((fraction) => fraction.kind === kind));
  return [
    createElement("h2", {}, observations === 0 && samples > 0 ? "In this area" : title),
    samples > 0 && createElement("p", {}, `${formatCount(samples, "analysed sample")} with no scan`),
    classGroups.map((fractions) => createFractionTable(client, fractions)),
    createStatisticsTable(client, properties),
  ];
}

/**
 * @param {CampaignClient} client
 * @param {ClassFraction[]} fractions The classes of one kind.
 */
function createFractionTable(client, fractions) {
  const { kind, places, basis } = fractions[0];
  /** @type {TableRow[]} */
  const rows = fractions.map(({ label, share, low, high }) => [
    client.getTermName(kind, label),
    formatFraction(share, low, high),
  ]);
  const caption = `${KIND_TITLES[kind] ?? kind}: share of ${formatCount(places, "place")} (${BASIS_NOTES[basis]})`;
  return createTable(rows, caption);
}

/**
 * @param {CampaignClient} client
 * @param {PropertyStatistics[]} properties
 */
function createStatisticsTable(client, properties) {
  /** @type {TableRow[]} */
  const rows = properties.map(({ property, samples, mean, deviation, unit }) => {
    const deviationText = deviation === null ? "" : ` ± ${formatNumber(deviation)}`;
    return [
      `${client.getTermName("spectrum", property)}, ${formatCount(samples, "sample")}`,
      `${formatNumber(mean)}${deviationText} ${unit}`,
    ];
  });
  return createTable(rows, "Soil: mean ± standard deviation");
}

/**
 * Return null if the image is unavailable, as it is until a worker has read the file.
 * @param {string} url
 */
async function loadImage(url) {
  try {
    const response = await fetchResponse(new URL(url).pathname);
    const src = URL.createObjectURL(await response.blob());
    return createElement("img", { src, alt: "The photo", onload: () => URL.revokeObjectURL(src) });
  } catch {
    return null;
  }
}

/** @param {string} url */
async function loadCurvesChart(url) {
  const response = await fetchResponse(new URL(url).pathname);
  return createCurvesChart(await response.text());
}
