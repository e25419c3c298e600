// The inputs and the result of a soil profile.

import { confirmAction, createCard, createDetails, createLine } from "./components.js";
import { _, createLink, h, setChildren } from "./dom.js";
import { getTermName } from "./format.js";
import { LOCALE, ngettext } from "./i18n.js";
import { fromFormFields, toFormFields } from "./metadata.js";
import { CHOICE_NAMES } from "./pit-fields.js";

/** @type {Kind} */
export const PROFILE = {
  title: _("Soil pit"),
  icon: "pit",
  guidance: _(
    "Clean the wall, hang a tape on it and shade it evenly. Face it squarely, from the surface to the floor.",
  ),
  addFileText: _("Take photo"),
  maxFileCount: 1,
  isPhoto: true,
  invalidatingFlags: [],
  renderInputs,
  isCompleteWithoutFile: ({ fields }) => Boolean(fields.horizons || fields.soil_class),
  validate: confirmScale,
  formatHeadline: ({ horizons, label = "" }, campaign) =>
    horizons ? formatHorizonCount(horizons.length) : getTermName(campaign, "profile", label),
  formatDescription: ({ horizons, soil_class: soilClass }) =>
    horizons ? formatHorizonCount(horizons.length) : soilClass,
  renderDescription,
  renderOverlay: ({ horizons }, campaign) =>
    horizons?.map((horizon, index) => {
      const style = { top: `${100 * horizon.top}%`, height: `${100 * (horizon.bottom - horizon.top)}%` };
      return h(".horizon", { style }, h("span", getHorizonName(horizon, index, campaign)));
    }),
  renderDetails: renderDrawnHorizons,
};

/** @param {number} count */
const formatHorizonCount = (count) => ngettext("%(count)s horizon", "%(count)s horizons", count);

/** @type {Kind["renderInputs"]} */
function renderInputs({ draft, onChange, watchFiles }, campaign) {
  const container = h(".stack");
  const editorModule = import("./pit-editor.js"); // once: concurrent imports can resolve out of order
  watchFiles(async ([file]) => {
    const { createPit, createPitEditor, getPitMetadata } = await editorModule;
    const pit = createPit(fromFormFields(draft.fields));
    if (!file) Object.assign(pit, { marks: null, depthCm: null }); // a scale belongs to its photo
    const editor = createPitEditor(pit, {
      campaign,
      photo: file?.preview && file.blob, // without a preview, the browser cannot decode it
      hasFile: Boolean(file),
      isProposalComing: Boolean(file),
      onChange() {
        Object.assign(draft.fields, toFormFields(getPitMetadata(pit)));
        onChange();
      },
    });
    setChildren(container, editor);
  });
  return container;
}

/** @param {Draft} draft */
async function confirmScale({ files, fields }) {
  const metadata = fromFormFields(fields);
  if (files.length && !metadata.tape_marks && !metadata.depth_cm && !metadata.horizons) {
    const question = _("This pit has no depths. Mark the tape, or type the depth in view. Save it without depths?");
    return confirmAction(question, _("Save without depths"));
  }
  const { confirmTapeMarks } = await import("./pit-editor.js");
  return confirmTapeMarks(metadata);
}

/** @param {{label?: string | null, designation?: string}} horizon @param {number} index @param {Campaign} campaign */
const getHorizonName = ({ label, designation }, index, campaign) =>
  designation ?? (label ? getTermName(campaign, "profile", label) : _("Horizon %(number)s", { number: index + 1 }));

/** Prefix "~" unless `source` is "stated". @param {number} depthCm @param {string} [source] */
const markEstimate = (depthCm, source) =>
  source === "stated" ? depthCm.toLocaleString(LOCALE) : `~${Math.round(depthCm).toLocaleString(LOCALE)}`;

/** @type {Kind["renderDetails"]} */
function renderDrawnHorizons({ horizons = [] }, campaign) {
  const lines = horizons.map((horizon, index) => {
    const { top_cm: top, bottom_cm: bottom } = horizon;
    const hasDepth = top !== undefined && bottom !== undefined;
    const depths = hasDepth && {
      top: markEstimate(top, horizon.top_source),
      bottom: markEstimate(bottom, horizon.bottom_source),
    };
    return createLine(getHorizonName(horizon, index, campaign), depths && _("%(top)s to %(bottom)s cm", depths));
  });
  const colourLines = horizons.flatMap(({ munsell, ...horizon }, index) => {
    const prefix = munsell?.source === "stated" ? "" : "~";
    return munsell?.colour
      ? [createLine(getHorizonName(horizon, index, campaign), h("bdi", prefix + munsell.colour))]
      : [];
  });
  const sources = horizons.flatMap((horizon) => [horizon.top_source, horizon.bottom_source, horizon.munsell?.source]);
  const hasEstimates = sources.some((source) => source && source !== "stated");
  return [
    lines.length > 0 && createCard(null, lines),
    colourLines.length > 0 && createDetails(_("Munsell colours"), colourLines),
    hasEstimates && h("small", _("~ means estimated from the photo, not measured.")),
  ];
}

/** @param {DescribedHorizon} horizon */
function listDescription(horizon) {
  const choices = /** @type {const} */ (["texture", "boundary_distinctness", "boundary_topography"]).map((key) => {
    const value = horizon[key];
    return value && Object.hasOwn(CHOICE_NAMES[key], value) ? CHOICE_NAMES[key][value] : value;
  });
  const { colour, colour_dry: dryColour, structure, coarse_fragments_pct: percent } = horizon;
  const stones = percent !== undefined && _("%(percent)s percent stones", { percent });
  return [colour, dryColour && _("dry: %(colour)s", { colour: dryColour }), structure, stones, ...choices].filter(
    Boolean,
  );
}

/** Return a profile's field description, and the link that edits it. @param {RecordView} record @param {Campaign} campaign */
function renderDescription({ id, metadata, observation, state }, campaign) {
  const { horizons, soil_class: soilClass } = metadata;
  const lines = horizons?.map((horizon, index) => {
    const { top_cm: top, bottom_cm: bottom } = horizon;
    const depths =
      bottom === undefined ? _("From %(top)s cm", { top }) : _("%(top)s to %(bottom)s cm", { top, bottom });
    return createLine(getHorizonName(horizon, index, campaign), depths);
  });
  const details = (horizons ?? []).flatMap((horizon, index) => {
    const text = listDescription(horizon).join(" · ");
    return text ? [h("p", h("strong", getHorizonName(horizon, index, campaign)), h("br"), text)] : [];
  });
  const hasHorizons = horizons || observation?.prediction?.horizons?.length;
  const linkText = hasHorizons ? _("Correct the horizons") : _("Describe the horizons");
  return [
    (horizons || soilClass) && createCard(_("Your description"), soilClass && h("p", soilClass), lines),
    details.length > 0 && createDetails(_("Colour and texture"), details),
    (state === "sent" || state === "waiting") && createLink(linkText, `#pit/${id}`),
  ];
}
