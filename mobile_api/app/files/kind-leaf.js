// The inputs and the result of a leaf.

import { createCard, createLine } from "./components.js";
import { predictPhotos } from "./diagnosis.js";
import { _, h } from "./dom.js";
import { findTerm, formatPercent, getFinding } from "./format.js";

/** A runner-up below this probability is not shown. */
const MIN_PROBABILITY = 0.03;

/** @type {Kind} */
export const LEAF = {
  title: _("Leaf"),
  icon: "leaf",
  guidance: _("Fill the picture with one sick leaf, in even light. Add more photos of the same plant if you can."),
  addFileText: _("Take photo"),
  maxFileCount: 10,
  isPhoto: true,
  invalidatingFlags: ["blurred", "dark", "not_a_leaf", "disease_or_pest", "unfamiliar"],
  renderInputs: () => [],
  prepareDiagnosis: predictPhotos,
  formatHeadline: (result, campaign) => getFinding(campaign, result.label ?? result.top?.[0].label ?? ""),
  renderDetails: renderLeafDetails,
};

/** @type {Kind["renderDetails"]} */
function renderLeafDetails({ top, label, second, likely = [] }, campaign) {
  if (!top) {
    const codes = [label, second].flatMap((code) => (code && findTerm(campaign, "leaf", code) ? [code] : []));
    const classes = codes.map((code) => renderClass(campaign, code));
    return classes.length > 0 && createCard(_("What it looks like"), classes);
  }
  const shown = top.filter(({ probability }, index) => index === 0 || probability >= MIN_PROBABILITY);
  const names = likely.map((code) => getFinding(campaign, code)).join(", ");
  return createCard(
    _("What it may be"),
    shown.map((ranked) => renderClass(campaign, ranked.label, ranked.probability)),
    likely.length > 1 && h("small", _("Nine times in ten, it is one of: %(names)s", { names })),
  );
}

/** @param {Campaign} campaign @param {string} code @param {number} [probability] */
const renderClass = (campaign, code, probability) =>
  h(
    "div",
    createLine(getFinding(campaign, code), probability && formatPercent(probability)),
    probability && h("progress.bar", { value: probability, ariaHidden: "true" }),
    h("p.muted", findTerm(campaign, "leaf", code)?.symptoms),
  );
