// The reflectance chart of a spectrum.

import { formatNumber } from "./formatting.js";

/** @type {Record<string, string>} */
const CURVE_COLOURS = { raw: "#2a7fb8", standardised: "#2f9e62", corrected: "#d9730d" };
const WIDTH = 300;
const HEIGHT = 170;
const PLOT_HEIGHT = 130;
const PLOT_BOTTOM = 150;
const TOP_LABEL_Y = 12;
const BOTTOM_LABEL_Y = 166;

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {string} csv A column of wavelengths in nm, then a column for each curve. Missing values are empty. */
export function createCurvesChart(csv) {
  const lines = csv.trim().split(/\r?\n/);
  const curveNames = lines[0].split(",").slice(1);
  const rows = lines.slice(1).map((line) => line.split(",").map(Number.parseFloat));
  const firstNm = rows[0][0];
  const lastNm = rows[rows.length - 1][0];
  const maxReflectance = Math.max(...rows.flatMap((row) => row.slice(1)).filter(Number.isFinite));
  const curves = curveNames.flatMap((name, index) => {
    const points = rows
      .filter((row) => Number.isFinite(row[index + 1]))
      .map((row) => [
        (WIDTH * (row[0] - firstNm)) / (lastNm - firstNm),
        PLOT_BOTTOM - (PLOT_HEIGHT * row[index + 1]) / maxReflectance,
      ]);
    return [
      createSvgElement("polyline", { points: points.join(" "), stroke: CURVE_COLOURS[name] }),
      createSvgElement("text", { x: 70 + 80 * index, y: TOP_LABEL_Y, fill: CURVE_COLOURS[name] }, name),
    ];
  });
  return createSvgElement(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, width: 310, role: "img", "aria-label": "Reflectance", "font-size": 12 },
    ...curves,
    createSvgElement("text", { y: TOP_LABEL_Y }, formatNumber(maxReflectance)),
    createSvgElement("text", { y: BOTTOM_LABEL_Y }, `${Math.round(firstNm)} nm`),
    createSvgElement("text", { x: WIDTH, y: BOTTOM_LABEL_Y, "text-anchor": "end" }, `${Math.round(lastNm)} nm`),
  );
}
