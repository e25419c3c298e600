// The position of a draft. It follows the phone until it is pinned to the time of the first file.

import { confirmAction } from "./components.js";
import { _, createButton, createNote, h, setChildren } from "./dom.js";
import { formatDistance, formatDuration } from "./format.js";
import { getDistanceM } from "./geodesy.js";
import { hasPosition } from "./places.js";
import { createPositionNote, isAccurate, isCloserToCapture, REFRESH_AGE_MS, watchPosition } from "./position.js";

const MAX_PLACE_DISTANCE_M = 300;

/**
 * @param {Pick<Draft, "fix" | "takenAt">} draft
 * @param {{signal: AbortSignal, isPinned: boolean, place: Place | undefined, onChange: () => void}} options
 */
export function createPositionField(draft, { signal, isPinned, place, onChange }) {
  const notes = h(".stack");
  const watcher = watchPosition(signal, () => {
    const fix = watcher.getFix();
    if (isPinned && fix && isCloserToCapture(fix, draft)) setFix(fix);
    showPosition();
  });
  const updateButton = createButton(_("I am at the same spot: use the position now"), () => {
    setFix(watcher.getFix() ?? draft.fix);
    showPosition();
  });
  const getFix = () => (isPinned ? draft.fix : watcher.getFix());

  /** @param {Fix | undefined} fix */
  function setFix(fix) {
    draft.fix = fix;
    onChange();
  }

  function showPosition() {
    const currentFix = watcher.getFix();
    const fix = getFix();
    const isMissed = !fix && currentFix;
    setChildren(
      notes,
      isMissed
        ? createNote(_("The GPS had no position when you recorded this. It has one now."), "warning")
        : createPositionNote(fix, watcher.isDenied),
      isPinned && renderLateNote(draft),
      renderDistanceWarning(fix, place),
    );
    const hasBetterFix = currentFix && currentFix.accuracy_m < (fix?.accuracy_m ?? Infinity);
    updateButton.hidden = isAccurate(fix) || !hasBetterFix;
  }

  showPosition();
  return {
    content: [notes, updateButton],
    /** Store the time and the current fix in the draft, unless it is pinned already. */
    pin() {
      if (isPinned) return;
      isPinned = true;
      draft.takenAt = Date.now();
      draft.fix = watcher.getFix();
      showPosition();
    },
    unpin() {
      isPinned = false;
      showPosition();
    },
    /** @param {Place | undefined} chosenPlace */
    setPlace(chosenPlace) {
      place = chosenPlace;
      showPosition();
    },
    /** Resolve to true if there is a position, or the user does without one. */
    validate: async () =>
      Boolean(getFix()) || confirmAction(_("There is no GPS position. Save without one?"), _("Save")),
  };
}

/** @param {Pick<Draft, "fix" | "takenAt">} draft */
function renderLateNote({ fix, takenAt = Infinity }) {
  const delayMs = (fix?.timestamp ?? 0) - takenAt;
  if (delayMs <= REFRESH_AGE_MS) return null;
  return createNote(_("This position came %(delay)s after you recorded.", { delay: formatDuration(delayMs) }), "info");
}

/** @param {Fix | undefined} fix @param {Place | undefined} place */
function renderDistanceWarning(fix, place) {
  if (!fix || !place || !hasPosition(place)) return null;
  const metres = getDistanceM(fix, place);
  const isFar = metres > MAX_PLACE_DISTANCE_M + fix.accuracy_m;
  const values = { distance: formatDistance(metres) };
  return isFar && createNote(_("The chosen place is %(distance)s away.", values), "warning");
}
