// The fields that describe one horizon.

import { _, createField, createOption, h } from "./dom.js";

const MAX_TEXT_LENGTH = 200;
const VALUE = String.raw`(10|\d(\.\d+)?)`;
const HUE = `${VALUE}(YR|GY|BG|PB|RP|[RYGBP])`;
/** The notations of backend/kinds/profile/munsell.py. A test compares the two. */
const MUNSELL_PATTERN = new RegExp(
  String.raw`^(${HUE}${VALUE}/\d\d?(\.\d+)?|N${VALUE}(/0?)?|GLEY[12]${VALUE}/(N|${HUE})|(10|[27]\.?5|5)(YR|[RY])[2-8][1-8])$`,
);

/** The names of the choices, by the value that is stored. @type {Record<string, Record<string, string>>} */
export const CHOICE_NAMES = {
  texture: {
    sand: _("Sand"),
    "loamy sand": _("Loamy sand"),
    "sandy loam": _("Sandy loam"),
    loam: _("Loam"),
    "silt loam": _("Silt loam"),
    silt: _("Silt"),
    "sandy clay loam": _("Sandy clay loam"),
    "clay loam": _("Clay loam"),
    "silty clay loam": _("Silty clay loam"),
    "sandy clay": _("Sandy clay"),
    "silty clay": _("Silty clay"),
    clay: _("Clay"),
  },
  boundary_distinctness: { abrupt: _("Abrupt"), clear: _("Clear"), gradual: _("Gradual"), diffuse: _("Diffuse") },
  boundary_topography: { smooth: _("Smooth"), wavy: _("Wavy"), irregular: _("Irregular"), broken: _("Broken") },
};

/** @param {string} text */
export const isMunsell = (text) => MUNSELL_PATTERN.test(text.toUpperCase().replaceAll(",", ".").replace(/\s/g, ""));

/**
 * Return the fields, which write to `horizon`.
 * @param {DescribedHorizon} horizon
 * @param {Campaign} campaign
 * @param {() => void} onChange
 */
export function renderDescriptionFields(horizon, campaign, onChange) {
  /** @param {string} label @param {DescriptionKey} key @param {HTMLInputElement | HTMLSelectElement} control */
  function bindField(label, key, control) {
    control.value = String(horizon[key] ?? "");
    control.addEventListener("input", () => {
      const text = control.value.trim();
      const value = control.type === "number" ? Number(text) : text;
      Object.assign(horizon, { [key]: text ? value : undefined });
      onChange();
    });
    return createField(label, control);
  }

  /** A stored value that is not among `names` stays a choice. @param {string} label @param {DescriptionKey} key */
  function createSelectField(label, key, names = CHOICE_NAMES[key]) {
    const storedValue = String(horizon[key] ?? "");
    const choices = Object.entries({ "": "—", ...names });
    if (storedValue && !Object.hasOwn(names, storedValue)) choices.push([storedValue, storedValue]);
    const options = choices.map(([value, name]) => createOption(value, name));
    return bindField(label, key, h("select", options));
  }

  /** @param {string} label @param {DescriptionKey} key */
  function createColourField(label, key) {
    const input = h("input", { maxLength: MAX_TEXT_LENGTH, autocapitalize: "characters" });
    const field = bindField(label, key, input);
    const message = _("Write the colour as in the Munsell book, such as 10YR 3/2.");
    const validate = () => input.setCustomValidity(!input.value.trim() || isMunsell(input.value) ? "" : message);
    input.oninput = validate;
    validate();
    return field;
  }

  const classes = campaign.classes.filter(({ kind }) => kind === "profile");
  const createTextInput = () => h("input", { maxLength: MAX_TEXT_LENGTH });
  const percentInput = h("input", { type: "number", min: "0", max: "100", step: "any" });
  return [
    bindField(_("Designation, such as Ap or Bt2"), "designation", createTextInput()),
    createSelectField(_("Type of horizon"), "label", Object.fromEntries(classes.map(({ code, name }) => [code, name]))),
    createColourField(_("Moist colour, such as 10YR 3/2"), "colour"),
    createColourField(_("Dry colour"), "colour_dry"),
    createSelectField(_("Texture"), "texture"),
    bindField(_("Structure"), "structure", createTextInput()),
    bindField(_("Stones (percent of the volume)"), "coarse_fragments_pct", percentInput),
    createSelectField(_("Sharpness of the lower boundary"), "boundary_distinctness"),
    createSelectField(_("Shape of the lower boundary"), "boundary_topography"),
  ];
}
