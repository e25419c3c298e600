// The arithmetic of a profile's depths. A position is a fraction of the photo's height.

/** The limits of the API. */
export const MIN_DEPTH_CM = -100;
export const MAX_DEPTH_CM = 5000;
/** Slightly above the API's minimum, which a rounding error must not cross. */
export const MIN_TAPE_GAP = 0.06;
/** @type {TapeMarks} */
export const INITIAL_TAPE_MARKS = [
  [0.1, 0],
  [0.9, Number.NaN],
];
const NEW_HORIZON_THICKNESS_CM = 20;

/** @param {number} value @param {number} min @param {number} max */
export const clamp = (value, min, max) => Math.min(Math.max(value, min), max);

/** Return whether `marks` give a scale. @param {TapeMarks | null} marks @returns {marks is TapeMarks} */
export const isScale = (marks) => Boolean(marks?.every(([, cm]) => Number.isFinite(cm)) && marks[0][1] < marks[1][1]);

/** @param {TapeMarks} marks @param {number} position */
export const getDepthCm = ([[top, topCm], [bottom, bottomCm]], position) =>
  topCm + ((position - top) * (bottomCm - topCm)) / (bottom - top);

/** @param {TapeMarks} marks @param {number} depthCm */
export const getPosition = ([[top, topCm], [bottom, bottomCm]], depthCm) =>
  top + ((depthCm - topCm) * (bottom - top)) / (bottomCm - topCm);

/**
 * Set one end of a horizon. The neighbour's end follows, unless there was a gap or an overlap between them.
 * @param {DescribedHorizon[]} horizons
 * @param {number} index
 * @param {HorizonEnd} end
 * @param {number | undefined} depthCm
 */
export function setDepth(horizons, index, end, depthCm) {
  const neighbour = horizons[end === "top_cm" ? index - 1 : index + 1];
  const neighbourEnd = end === "top_cm" ? "bottom_cm" : "top_cm";
  if (neighbour && neighbour[neighbourEnd] === horizons[index][end])
    Object.assign(neighbour, { [neighbourEnd]: depthCm });
  Object.assign(horizons[index], { [end]: depthCm });
}

/** Like `setDepth`, in whole centimetres that leave each horizon at least one. @type {typeof setDepth} */
export function dragDepth(horizons, index, end, depthCm = 0) {
  const upper = horizons[end === "top_cm" ? index - 1 : index];
  const lower = horizons[end === "top_cm" ? index : index + 1];
  const minCm = upper ? upper.top_cm + 1 : MIN_DEPTH_CM;
  const maxCm = (lower?.bottom_cm ?? MAX_DEPTH_CM) - 1;
  if (minCm <= maxCm) setDepth(horizons, index, end, clamp(Math.round(depthCm), minCm, maxCm));
}

/** Add a horizon below the last. @param {DescribedHorizon[]} horizons */
export function appendHorizon(horizons) {
  const last = horizons.at(-1);
  if (last) last.bottom_cm ??= last.top_cm + NEW_HORIZON_THICKNESS_CM;
  horizons.push({ top_cm: last?.bottom_cm ?? 0 });
}

/** Add a boundary in the middle of a horizon. The upper half keeps the description. @param {DescribedHorizon[]} horizons @param {number} index */
export function splitHorizon(horizons, index) {
  const { top_cm: topCm, bottom_cm: bottomCm, boundary_distinctness, boundary_topography, ...rest } = horizons[index];
  const middleCm = bottomCm === undefined ? topCm + NEW_HORIZON_THICKNESS_CM : (topCm + bottomCm) / 2;
  const depthCm = middleCm - topCm >= 1 ? Math.round(middleCm) : middleCm;
  const lower = { top_cm: depthCm, bottom_cm: bottomCm, boundary_distinctness, boundary_topography };
  horizons.splice(index, 1, { ...rest, top_cm: topCm, bottom_cm: depthCm }, lower);
}

/** Remove a horizon. The one above it, or else the one below, takes its depths. @param {DescribedHorizon[]} horizons @param {number} index */
export function removeHorizon(horizons, index) {
  const [removed] = horizons.splice(index, 1);
  if (index === 0 && horizons.length) horizons[0].top_cm = removed.top_cm;
  else if (index > 0 && index < horizons.length) horizons[index - 1].bottom_cm = removed.bottom_cm;
}

/**
 * Convert the depths from `oldMarks` to `newMarks`, so that the boundaries keep their positions in the photo.
 * @param {DescribedHorizon[]} horizons
 * @param {TapeMarks} oldMarks
 * @param {TapeMarks} newMarks
 * @param {Set<number>} fixedDepths those that were measured, and stay
 */
export function rescaleDepths(horizons, oldMarks, newMarks, fixedDepths) {
  /** @param {number} cm */
  const convert = (cm) => (fixedDepths.has(cm) ? cm : getDepthCm(newMarks, getPosition(oldMarks, cm)));
  for (const horizon of horizons) {
    horizon.top_cm = convert(horizon.top_cm);
    if (horizon.bottom_cm !== undefined) horizon.bottom_cm = convert(horizon.bottom_cm);
  }
}

/**
 * Convert proposed horizons to whole centimetres. Each keeps the description in `described` that covers its middle.
 * @param {Horizon[]} proposal
 * @param {TapeMarks} marks
 * @param {DescribedHorizon[]} described
 * @returns {DescribedHorizon[]}
 */
export function convertProposal(proposal, marks, described = []) {
  /** @param {number} position */
  const convert = (position) => clamp(Math.round(getDepthCm(marks, position)), 0, MAX_DEPTH_CM);
  const unused = new Set(described);
  return proposal.flatMap(({ label, top, bottom }) => {
    const depths = { top_cm: convert(top), bottom_cm: convert(bottom) };
    if (depths.bottom_cm <= depths.top_cm) return [];
    const middleCm = (depths.top_cm + depths.bottom_cm) / 2;
    const match = [...unused].find((row) => row.top_cm <= middleCm && middleCm < (row.bottom_cm ?? Infinity));
    if (match) unused.delete(match);
    return [{ label: label ?? undefined, ...match, ...depths }];
  });
}

/** Round to a tenth of a millimetre, which hides the errors of floating point. @param {number} depthCm */
export const roundDepth = (depthCm) => Math.round(100 * depthCm) / 100;
