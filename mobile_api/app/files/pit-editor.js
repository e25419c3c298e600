// Edits a profile: the tape marks and the boundaries on its photo, and the description of its horizons.

import { confirmAction } from "./components.js";
import { _, createButton, createField, createImage, createNote, h, setChildren, validateInputs } from "./dom.js";
import {
  appendHorizon,
  clamp,
  convertProposal,
  getPosition,
  INITIAL_TAPE_MARKS,
  isScale,
  MAX_DEPTH_CM,
  roundDepth,
} from "./pit-depths.js";
import { createHorizonEditor } from "./pit-horizon.js";
import { proposeHorizons } from "./pit-proposal.js";
import { createTapeEditor } from "./pit-tape.js";

/** @param {Metadata} metadata @returns {Pit} */
export function createPit({ tape_marks: marks, depth_cm: depthCm, horizons, soil_class: soilClass }) {
  return structuredClone({
    marks: marks ? [...marks].sort(([first], [second]) => first - second) : null,
    depthCm: depthCm ?? null,
    horizons: horizons ?? [],
    soilClass: soilClass ?? "",
  });
}

/** @param {Pit} pit @returns {Metadata} */
export function getPitMetadata({ marks, depthCm, horizons, soilClass }) {
  const rounded = horizons.map(({ top_cm: topCm, bottom_cm: bottomCm, ...description }) => ({
    top_cm: roundDepth(topCm),
    bottom_cm: bottomCm === undefined ? undefined : roundDepth(bottomCm),
    ...description,
  }));
  return {
    tape_marks: marks,
    depth_cm: marks ? null : depthCm,
    horizons: rounded.length ? rounded : null,
    soil_class: soilClass || null,
  };
}

/** Ask before saving tape marks that were never moved, since every depth depends on them. @param {Metadata} metadata */
export async function confirmTapeMarks({ tape_marks: marks }) {
  const isUnmoved = marks?.every(([position], index) => position === INITIAL_TAPE_MARKS[index][0]);
  return !isUnmoved || confirmAction(_("You have not moved the yellow lines. Are they on the tape's marks?"), _("Yes"));
}

/**
 * @param {Pit} pit changed in place
 * @param {PitEditorOptions} options
 */
export function createPitEditor(pit, { campaign, photo, hasFile, proposal, isProposalComing, onChange }) {
  const image = photo && createImage(photo);
  const root = h(".stack");
  const context = { pit, campaign, typedDepths: new Set([0]), update, rebuild };
  /** @type {PitEditorPart[]} */
  let parts = [];
  /** Where the current boundaries came from. @type {Child} */
  let sourceNote = null;

  function update() {
    for (const part of parts) part.refresh();
    onChange();
  }

  /** @param {() => unknown} change @param {number} [focusIndex] */
  const rebuildAfter = (change, focusIndex) => () => {
    change();
    rebuild(focusIndex);
  };

  function markTape() {
    for (const { top_cm: topCm, bottom_cm: bottomCm = 0 } of pit.horizons) context.typedDepths.add(topCm).add(bottomCm);
    pit.marks = structuredClone(INITIAL_TAPE_MARKS);
    rebuild();
    root.scrollIntoView();
  }

  async function startFromProposal() {
    if (!validateInputs() || !isScale(pit.marks) || !image) return;
    if (proposal) {
      const question = _("Replace your boundaries with the server's proposal?");
      if (pit.horizons.length && !(await confirmAction(question, _("Replace")))) return;
      useServerProposal(proposal, pit.marks);
    } else {
      const surface = clamp(getPosition(pit.marks, 0), 0, pit.marks[0][0]);
      pit.horizons = convertProposal(proposeHorizons(image, surface, pit.marks[1][0]), pit.marks);
      const text = _(
        "These lines are only a start: this phone put them where the photo's colour changes. Check each one.",
      );
      sourceNote = createNote(text, "warning");
    }
    rebuild();
    image.scrollIntoView({ block: "center" });
  }

  /** @param {Horizon[]} horizons @param {TapeMarks} marks */
  function useServerProposal(horizons, marks) {
    pit.horizons = convertProposal(horizons, marks, pit.horizons);
    sourceNote = createNote(_("The server proposed these lines. Drag each one to the true boundary."), "info");
  }

  function renderScale() {
    if (pit.marks && image) {
      return h(
        "p",
        _("Drag the two yellow lines onto marks of the tape, far apart. Then type what the tape reads there."),
      );
    }
    if (!hasFile || pit.marks) return null;
    const input = h("input", { type: "number", step: "any", min: "1", max: String(MAX_DEPTH_CM) });
    input.value = String(pit.depthCm ?? "");
    input.oninput = () => {
      pit.depthCm = input.value ? input.valueAsNumber : null;
      onChange();
    };
    const hint = h("small", _("With no tape in the photo: from the surface to the lowest soil that shows."));
    return [image && createButton(_("Mark the tape"), markTape), createField([_("Depth in view (cm)"), hint], input)];
  }

  function renderStartButtons() {
    const isEmpty = pit.horizons.length === 0;
    const canPropose = image && pit.marks && (isEmpty || proposal);
    const addText = isEmpty ? _("Type the horizons") : _("Add a horizon below");
    const comingText = _(
      "Save, and the server proposes the boundaries once it has the photo. You can correct them then.",
    );
    return [
      isEmpty && isProposalComing && createNote(comingText, "info"),
      isEmpty && proposal && !pit.marks && createNote(_("Mark the tape to see the proposed boundaries."), "info"),
      canPropose &&
        createButton(proposal ? _("Use the server's proposal") : _("Draw the boundaries now"), startFromProposal),
      createButton(
        addText,
        rebuildAfter(() => appendHorizon(pit.horizons), pit.horizons.length),
      ),
    ];
  }

  /** Create all controls again. @param {number} [focusIndex] of the horizon that gets the focus */
  function rebuild(focusIndex) {
    const tape = image && pit.marks && createTapeEditor(context, pit.marks);
    const horizons = pit.horizons.map((_horizon, index) => createHorizonEditor(context, index));
    parts = tape ? [tape, ...horizons] : horizons;
    const soilClassInput = h("input", { maxLength: 200, value: pit.soilClass });
    soilClassInput.oninput = () => {
      pit.soilClass = soilClassInput.value.trim();
      onChange();
    };
    const removeMarks = rebuildAfter(() => Object.assign(pit, { marks: null }));
    setChildren(
      root,
      renderScale(),
      horizons.length > 0 && sourceNote,
      tape && [
        h(
          ".pit-photo",
          image,
          parts.map(({ handles }) => handles),
        ),
        tape.content,
      ],
      tape && createButton(_("Clear the tape marks"), removeMarks),
      h("h2", _("Horizons")),
      horizons.map(({ content }) => content),
      renderStartButtons(),
      createField(_("Name of the soil, if you know it"), soilClassInput),
    );
    update();
    if (focusIndex !== undefined) (horizons[focusIndex] ?? horizons.at(-1))?.content.focus();
  }

  if (proposal && !pit.horizons.length && isScale(pit.marks)) useServerProposal(proposal, pit.marks);
  rebuild();
  return root;
}
