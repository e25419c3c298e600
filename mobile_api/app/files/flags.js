// The messages for flags. A flag without a message is not shown.

import { _ } from "./dom.js";

/** Flags that make a prediction uncertain. @type {Record<string, string>} */
export const UNCERTAINTY_MESSAGES = {
  not_sure: _("No answer stands out. Treat these as guesses until an expert has looked."),
  unfamiliar: _("This is unlike what the model has learned, so it gives no answer."),
  disease_or_pest: _("This looks like a disease or a pest, not a lack of nutrients."),
  not_a_leaf: _("This does not look like a leaf."),
  blurred: _("The photo is blurred. Hold the leaf still, and take it again."),
  dark: _("The photo is too dark. Take it again in better light."),
  not_a_pit: _("This does not look like a soil pit."),
  may_not_be_soil: _("This may not be soil."),
  not_corrected: _("The model has not yet learned from moist soil."),
  outside_range: _("No model covers this instrument's range yet."),
};

/** @type {Record<string, string>} */
export const FLAG_MESSAGES = {
  ...UNCERTAINTY_MESSAGES,
  stray_replicate: _("One repeat differed from the others, and was left out."),
  replicates_disagree: _("The repeats disagree. Scan again if you can."),
  outside_area: _("The position is outside the campaign's area."),
  time_in_future: _("Check the phone's clock."),
};

/** Flags that explain `unfamiliar` and `not_sure`, which are then not shown. */
const CAUSE_FLAGS = ["blurred", "dark", "not_a_leaf", "disease_or_pest"];

/** Return the flags whose messages neither repeat nor contradict each other. @param {string[]} flags */
export function selectDisplayedFlags(flags) {
  const hasCause = flags.some((flag) => CAUSE_FLAGS.includes(flag));
  const isUnfamiliar = flags.includes("unfamiliar");
  return flags.filter((flag) => {
    if (flag === "not_sure") return !hasCause && !isUnfamiliar;
    return flag !== "unfamiliar" || !hasCause;
  });
}

/** Uncertainty flags that have their own headline, in order of precedence. */
export const FLAG_HEADLINES = {
  not_a_leaf: _("Not a leaf"),
  disease_or_pest: _("May be a disease or pest"),
  blurred: _("Take the photo again"),
  dark: _("Take the photo again"),
};
