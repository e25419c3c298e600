// Colour schemes for observations. A confirmed observation is always a disc, and a predicted one a smaller ring.

/** @import { ExpressionSpecification } from "maplibre-gl" */
/** @import { CampaignClient } from "./api.js" */
/** @import { ColourStop, Content, LegendEntry, PropertyStatistics, Term } from "./types.d.ts" */
/** @typedef {{ expression: ExpressionSpecification, legend: Content }} ColourScheme */

import { createElement } from "./dom.js";
import { formatNumber } from "./formatting.js";
import { SAMPLE_KIND } from "./samples.js";

// Okabe and Ito's seven colours. Each further one is the farthest from all before it and from FALLBACK_COLOUR, in
// CIELAB, under normal vision and simulated protanopia, deuteranopia and tritanopia.
const CLASS_COLOURS = [
  ...["#009e73", "#f0e442", "#cc79a7", "#e69f00", "#56b4e9", "#d55e00", "#0072b2"],
  ...["#8800ee", "#880000", "#662266", "#aacc88", "#8866ee", "#4422aa", "#ee2244", "#ccaaaa", "#cc00aa"],
];
const FALLBACK_COLOUR = "#555555";
const RAMP_COLOURS = ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"]; // viridis, as in soil maps

/** @param {string} background */
const createSwatch = (background) => createElement("i", { className: "swatch", style: { background } });

/** @param {LegendEntry[]} entries */
export function createClassLegend(entries) {
  const swatches = entries.map(({ name, colour }) => createElement("span", {}, createSwatch(colour), name));
  return createElement("div", { className: "pair" }, swatches);
}

/**
 * @param {string[]} colours
 * @param {string} title
 * @param {number} minimum
 * @param {number} maximum
 */
export function createRampLegend(colours, title, minimum, maximum) {
  const labels = [formatNumber(minimum), title, formatNumber(maximum)].map((text) => createElement("span", {}, text));
  return [
    createElement("div", { className: "ramp", style: { background: `linear-gradient(to right, ${colours})` } }),
    createElement("div", { className: "ramp-labels" }, labels),
  ];
}

/**
 * @param {ColourStop[]} stops
 * @param {string} title
 */
export function createStopLegend(stops, title) {
  const colours = stops.map(({ colour }) => colour);
  return createRampLegend(colours, title, stops[0].value, stops[stops.length - 1].value);
}

function createShapeLegend() {
  const disc = createElement("span", {}, createElement("i", { className: "swatch confirmed" }), "Confirmed");
  const ring = createElement("span", {}, createElement("i", { className: "swatch predicted" }), "Predicted");
  return createElement("div", { className: "pair" }, disc, ring);
}

/** The colours of the current class scheme, by code. A count has a class but no kind, so kinds share a code's colour. */
let coloursByCode = /** @type {Record<string, string>} */ ({});

/** @param {string} code */
export const createClassSwatch = (code) => createSwatch(coloursByCode[code] ?? FALLBACK_COLOUR);

/**
 * No two classes share a colour. If there are too many, the last ones are grey until a kind is selected.
 * @param {CampaignClient} client
 * @param {string} selectedKind Empty for all kinds.
 * @param {LegendEntry[]} soilClasses Those of the shown soil map, whose colours sites take.
 * @returns {ColourScheme}
 */
export function createClassScheme(client, selectedKind, soilClasses = []) {
  const allClasses = [
    ...client.getTerms("leaf"),
    { kind: selectedKind === SAMPLE_KIND ? SAMPLE_KIND : "spectrum", code: "soil" },
    { kind: "profile", code: "pit" },
    ...client.getTerms("site"),
  ];
  const shownClasses = allClasses.filter(({ kind }) => !selectedKind || kind === selectedKind);
  const colouredClasses = allClasses.length <= CLASS_COLOURS.length ? allClasses : shownClasses;
  const entries = shownClasses.flatMap((term) => {
    const name = client.getTermName(term.kind, term.code);
    const soilClass = term.kind === "site" ? soilClasses.find((entry) => entry.name === name) : undefined;
    const colour = soilClass?.colour ?? CLASS_COLOURS[colouredClasses.findIndex(({ code }) => code === term.code)];
    return colour ? [{ code: term.code, name, colour }] : [];
  });
  coloursByCode = Object.fromEntries(entries.map(({ code, colour }) => [code, colour]));
  return {
    expression: ["to-color", ["coalesce", ["get", ["get", "class"], ["literal", coloursByCode]], FALLBACK_COLOUR]],
    legend: [
      createShapeLegend(),
      createClassLegend([...entries, { name: "Other, or no answer", colour: FALLBACK_COLOUR }]),
      createElement("p", {}, "A number counts both, in its commonest class's colour."),
    ],
  };
}

/**
 * Return a ramp that spans two standard deviations on each side of the mean, within the observed range.
 * @param {PropertyStatistics | undefined} statistics
 * @returns {ColourStop[]}
 */
export function buildPropertyStops(statistics) {
  const { mean = 0, deviation, lowest = 0, highest = 1 } = statistics ?? {};
  const minimum = Math.max(lowest, mean - 2 * (deviation ?? 0));
  const maximum = Math.max(Math.min(highest, mean + 2 * (deviation ?? 1)), minimum + 1e-6);
  const step = (maximum - minimum) / (RAMP_COLOURS.length - 1);
  return RAMP_COLOURS.map((colour, index) => ({ value: minimum + index * step, colour }));
}

/**
 * @param {Term} property
 * @param {ColourStop[]} stops
 * @param {boolean} isShared Whether `stops` are those of the shown soil map, whose legend then serves both.
 * @returns {ColourScheme}
 */
export function createPropertyScheme({ name, unit }, stops, isShared) {
  // A soil map's stops are rounded, so they may repeat, which `interpolate` rejects.
  const distinctStops = stops.filter(({ value }, index) => index === 0 || value > stops[index - 1].value);
  const stopArguments = distinctStops.flatMap(({ value, colour }) => [value, colour]);
  return {
    expression: ["interpolate", ["linear"], ["coalesce", ["get", "value"], stops[0].value], ...stopArguments],
    legend: [
      createShapeLegend(),
      isShared
        ? createElement("p", {}, "Points have the soil map's scale.")
        : createStopLegend(stops, `${name} ${unit}`),
    ],
  };
}
