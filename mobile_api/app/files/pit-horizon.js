// The editor of one horizon: its depth fields, its handles on the photo and its description.

import { _, createButton, createField, h } from "./dom.js";
import {
  dragDepth,
  getDepthCm,
  getPosition,
  isScale,
  MAX_DEPTH_CM,
  MIN_DEPTH_CM,
  removeHorizon,
  roundDepth,
  setDepth,
  splitHorizon,
} from "./pit-depths.js";
import { renderDescriptionFields } from "./pit-fields.js";
import { createHandle } from "./pit-handle.js";

/** Of the photo's height. Grips that are closer are put side by side. */
const MIN_GRIP_GAP_PERCENT = 10;

/** @param {number} depthCm */
export const formatDepth = (depthCm) => _("%(depth)s cm", { depth: Math.round(10 * depthCm) / 10 });

/** @param {number | undefined} depthCm @param {boolean} isRequired */
export function createDepthInput(depthCm, isRequired) {
  const limits = { min: String(MIN_DEPTH_CM), max: String(MAX_DEPTH_CM) };
  const input = h("input", { type: "number", step: "any", required: isRequired, ...limits });
  showDepth(input, depthCm);
  return input;
}

/** @param {HTMLInputElement} input @param {number | undefined} depthCm */
function showDepth(input, depthCm) {
  input.value = Number.isFinite(depthCm) ? String(roundDepth(Number(depthCm))) : "";
}

/** @param {PitEditorContext} context @param {number} index @returns {PitEditorPart} */
export function createHorizonEditor(context, index) {
  const { pit, campaign, update, rebuild } = context;
  const horizon = pit.horizons[index];
  const number = index + 1;
  const top = createEndEditor(context, index, "top_cm", _("Top of horizon %(number)s", { number }));
  const bottom = createEndEditor(context, index, "bottom_cm", _("Bottom of horizon %(number)s", { number }));
  const fields = h(".stack", renderDescriptionFields(horizon, campaign, update));
  const summary = h("summary");
  const details = h("details", summary, fields);
  details.addEventListener("invalid", () => details.setAttribute("open", ""), true); // a hidden field cannot report

  /** @param {string} text @param {typeof splitHorizon} change */
  const createChangeButton = (text, change) =>
    createButton(text, () => {
      change(pit.horizons, index);
      rebuild(index);
    });
  const content = h(
    "fieldset.card.horizon-editor",
    { tabIndex: -1 },
    h("legend", _("Horizon %(number)s", { number })),
    h(".row", createField(_("From (cm)"), top.input), createField(_("To (cm)"), bottom.input)),
    details,
    h(".row", createChangeButton(_("Split in two"), splitHorizon), createChangeButton(_("Delete"), removeHorizon)),
  );

  function refresh() {
    const above = pit.horizons[index - 1];
    top.refresh(above?.bottom_cm !== horizon.top_cm);
    bottom.refresh(true);
    const [topPosition, bottomPosition] = [top, bottom].map(({ handle }) => Number.parseFloat(handle.style.top));
    bottom.handle.classList.toggle("staggered", index % 2 === 0 && bottomPosition - topPosition < MIN_GRIP_GAP_PERCENT);
    const isInverted = (horizon.bottom_cm ?? Infinity) <= horizon.top_cm;
    bottom.input.setCustomValidity(isInverted ? _("The bottom must be deeper than the top.") : "");
    const isUnordered = horizon.top_cm < above?.top_cm;
    top.input.setCustomValidity(isUnordered ? _("This must be deeper than the horizon above.") : "");
    const name =
      horizon.designation ??
      campaign.classes.find(({ kind, code }) => kind === "profile" && code === horizon.label)?.name;
    summary.textContent = name ? _("Description: %(name)s", { name }) : _("Description");
  }
  return { content, handles: [top.handle, bottom.handle], refresh };
}

/**
 * @param {PitEditorContext} context
 * @param {number} index
 * @param {HorizonEnd} end
 * @param {string} label
 */
function createEndEditor({ pit, typedDepths, update }, index, end, label) {
  const horizon = pit.horizons[index];
  const isOptional = end === "bottom_cm" && index === pit.horizons.length - 1; // it may continue below the pit
  const input = createDepthInput(horizon[end], !isOptional);
  input.onchange = () => {
    if (input.value) typedDepths.add(input.valueAsNumber);
    if (input.value || isOptional) setDepth(pit.horizons, index, end, input.value ? input.valueAsNumber : undefined);
    update();
  };

  /** @param {number} depthCm */
  function moveTo(depthCm) {
    dragDepth(pit.horizons, index, end, depthCm);
    update();
  }
  const { element, show } = createHandle({
    className: "boundary",
    label,
    onDrag: (position) => isScale(pit.marks) && moveTo(getDepthCm(pit.marks, position)),
    onStep: (stepCount) => moveTo((horizon[end] ?? 0) + stepCount),
  });

  /** @param {boolean} hasHandle */
  function refresh(hasHandle) {
    const depthCm = horizon[end] ?? Number.NaN;
    showDepth(input, depthCm);
    show(hasHandle && isScale(pit.marks) ? getPosition(pit.marks, depthCm) : Number.NaN, formatDepth(depthCm));
  }
  return { input, handle: element, refresh };
}
