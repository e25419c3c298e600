// The inputs and the result of a soil spectrum.

import { createBadge, createCard, createDetails, createLine } from "./components.js";
import { _, createField, h } from "./dom.js";
import { createBagCodeField, createDepthFields } from "./form-fields.js";
import { formatNumber, getTermName } from "./format.js";

/** An unrated property with a name such as "SOC" or "CaCO3" is shown only in the details. */
const ABBREVIATION = /[A-Z]{2}/;
/** @type {Record<SoilLevel, Level>} */
const BADGE_LEVELS = { low: "error", adequate: "success", high: "info" };

/** @type {Kind} */
export const SPECTRUM = {
  title: _("Soil scan"),
  icon: "scan",
  guidance: _("Clear away plants and stones. Press the sensor flat on the soil, and add the file of each repeat."),
  addFileText: _("Choose file"),
  maxFileCount: 20,
  isPhoto: false,
  invalidatingFlags: ["unfamiliar", "outside_range", "not_soil"],
  renderInputs: renderSpectrumInputs,
  formatHeadline: formatSpectrumHeadline,
  renderDetails: renderSpectrumDetails,
};

/** @type {Kind["renderInputs"]} */
function renderSpectrumInputs(controls, { instruments }) {
  /** @type {[string, string][]} */
  const instrumentOptions = instruments.map((code) => [code, code]);
  const soilStateSelect = controls.createSelect("soil_state", [
    ["field", _("As found")],
    ["dried", _("Dried")],
  ]);
  return createCard(
    null,
    createBagCodeField(controls),
    createDepthFields(controls),
    createField(_("The soil was"), soilStateSelect),
    instruments.length > 0 &&
      createField(_("Instrument"), controls.createSelect("instrument", [["", "—"], ...instrumentOptions])),
  );
}

/** Name a low value if there is one, and otherwise a rated one. @type {Kind["formatHeadline"]} */
function formatSpectrumHeadline(result, campaign) {
  const properties = listProperties(result, campaign);
  const ratings = properties.flatMap(({ rating }) => rating ?? []);
  const rating = ratings.find(({ level }) => level === "low") ?? ratings[0];
  if (rating) return _("%(name)s: %(value)s", { name: rating.name, value: rating.text });
  const plain = properties.find(({ plainName }) => plainName);
  if (plain) return _("%(name)s: %(value)s", { name: plain.name, value: plain.amount });
  return properties.length ? _("Soil values") : _("No values yet");
}

/** @type {Kind["renderDetails"]} */
function renderSpectrumDetails(result, campaign) {
  const properties = listProperties(result, campaign);
  const readings = properties.flatMap(({ plainName, amount, rating }) => {
    const badge = rating && createBadge(rating.text, rating.level ? BADGE_LEVELS[rating.level] : "");
    return plainName ? [h(".reading", h("span", h("strong", plainName), h("small", amount)), badge)] : [];
  });
  const lines = properties.map(({ name, amount, interval }) =>
    h("div", createLine(name, amount), interval && h("small", _("Nine times in ten, %(low)s to %(high)s", interval))),
  );
  const details = createDetails(_("Details"), lines);
  details.open = readings.length === 0;
  return [readings.length > 0 && createCard(null, readings), lines.length > 0 && details];
}

/** Return the formatted properties in the campaign's order. @param {Result} result @param {Campaign} campaign */
function listProperties({ properties = {}, ratings = [] }, campaign) {
  const campaignCodes = campaign.classes.filter((term) => term.kind === "spectrum").map((term) => term.code);
  return [...new Set([...campaignCodes, ...Object.keys(properties)])]
    .filter((code) => code in properties)
    .map((code) => {
      const { value, unit, qualifier, low, high } = properties[code];
      const hasInterval = low !== undefined && high !== undefined;
      const name = getTermName(campaign, "spectrum", code);
      const rating = ratings.find(({ property, text }) => property === code && text);
      return {
        name,
        plainName: rating?.name ?? (ABBREVIATION.test(name) ? "" : name),
        rating,
        amount: `${qualifier ?? ""}${formatNumber(value)} ${unit}`.trim(),
        interval: hasInterval && { low: formatNumber(low), high: formatNumber(high) },
      };
    });
}
