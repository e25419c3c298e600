// The editor of the two tape marks, which relate the photo to depths.

import { _, createField, h } from "./dom.js";
import { clamp, isScale, MIN_TAPE_GAP, rescaleDepths } from "./pit-depths.js";
import { createHandle } from "./pit-handle.js";
import { createDepthInput, formatDepth } from "./pit-horizon.js";

/** Of the photo's height, for each key press. */
const KEY_STEP = 0.005;

/** @param {PitEditorContext} context @param {TapeMarks} marks changed in place @returns {PitEditorPart} */
export function createTapeEditor({ pit, typedDepths, update }, marks) {
  /** The scale of the current depths. It outlasts an invalid entry. */
  let appliedMarks = structuredClone(marks);

  function applyMarks() {
    if (isScale(marks)) {
      if (isScale(appliedMarks)) rescaleDepths(pit.horizons, appliedMarks, marks, typedDepths);
      appliedMarks = structuredClone(marks);
    }
    update();
  }

  /** @param {number} index @param {number} position */
  function moveMark(index, position) {
    const [min, max] = index === 0 ? [0, marks[1][0] - MIN_TAPE_GAP] : [marks[0][0] + MIN_TAPE_GAP, 1];
    marks[index][0] = Math.round(1e4 * clamp(position, min, max)) / 1e4;
    applyMarks();
  }

  const handles = [_("Upper tape mark"), _("Lower tape mark")].map((label, index) =>
    createHandle({
      className: "tape",
      label,
      onDrag: (position) => moveMark(index, position),
      onStep: (stepCount) => moveMark(index, marks[index][0] + stepCount * KEY_STEP),
    }),
  );
  const inputs = marks.map((mark) => {
    const input = createDepthInput(mark[1], true);
    input.oninput = () => {
      mark[1] = input.valueAsNumber;
      applyMarks();
    };
    return input;
  });

  function refresh() {
    for (const [index, [position, depthCm]] of marks.entries()) {
      handles[index].show(position, Number.isFinite(depthCm) ? formatDepth(depthCm) : "?");
    }
    inputs[1].setCustomValidity(isScale(marks) ? "" : _("The lower mark must be deeper than the upper mark."));
  }
  const content = h(".row", createField(_("Upper mark (cm)"), inputs[0]), createField(_("Lower mark (cm)"), inputs[1]));
  return { content, handles: handles.map(({ element }) => element), refresh };
}
