// GPS fixes. The age of each is computed from its timestamp: browsers deliver cached fixes, and stop without an error.

import { _, createNote } from "./dom.js";
import { getDistanceM } from "./geodesy.js";

const GOOD_ACCURACY_M = 20;
/** A fix does not describe a time that is further than this from its timestamp. */
const MAX_FIX_AGE_MS = 30_000;
/** Past this age, a fix that is closer in time is requested and preferred. */
export const REFRESH_AGE_MS = 10_000;
const CHECK_INTERVAL_MS = 1000;

/** The phone's clock minus the receiver's. Android stamps fixes with GPS time, and the phone's clock may be wrong. */
let clockOffsetMs = 0;
/** A further watch gets no fix until the phone reports a new one, so it starts from theirs. @type {Set<PositionWatcher>} */
const activeWatchers = new Set();

/**
 * Return whether `next` is a new measurement whose timestamp advanced in step with the phone's clock.
 * @param {{position: GeolocationPosition, offsetMs: number}} previous
 * @param {{position: GeolocationPosition, offsetMs: number}} next
 */
function isLiveSequence(previous, next) {
  const hasMoved = getDistanceM(previous.position.coords, next.position.coords) > 0;
  const elapsedMs = next.position.timestamp - previous.position.timestamp;
  return hasMoved && elapsedMs > 500 && Math.abs(next.offsetMs - previous.offsetMs) < 500;
}

/**
 * Watch the position until `signal` aborts.
 * @param {AbortSignal} signal
 * @param {() => void} onChange called on a new fix, when the latest becomes stale, and on an error
 * @returns {PositionWatcher}
 */
export function watchPosition(signal, onChange) {
  /** @type {Fix | undefined} */
  let latestFix;
  /** @type {Parameters<typeof isLiveSequence>[0] | undefined} */
  let previousReading;
  let watchStartTime = 0;
  const watcher = {
    isDenied: false,
    getFix: () => (getTimeGapMs(latestFix, Date.now()) <= MAX_FIX_AGE_MS ? latestFix : undefined),
  };

  /** @param {GeolocationPosition} position */
  function handlePosition(position) {
    const reading = { position, offsetMs: Date.now() - position.timestamp };
    if (previousReading && isLiveSequence(previousReading, reading)) clockOffsetMs = reading.offsetMs;
    previousReading = reading;
    const { latitude, longitude, accuracy } = position.coords;
    const fix = { latitude, longitude, accuracy_m: Math.ceil(accuracy), timestamp: position.timestamp + clockOffsetMs };
    if (getTimeGapMs(fix, Date.now()) > getTimeGapMs(latestFix, Date.now())) return;
    latestFix = fix;
    onChange();
  }

  /** @param {GeolocationPositionError} error */
  function handleError(error) {
    watcher.isDenied = error.code === error.PERMISSION_DENIED;
    latestFix = undefined;
    onChange();
  }

  function startWatch() {
    watchStartTime = Date.now();
    return navigator.geolocation.watchPosition(handlePosition, handleError, { enableHighAccuracy: true });
  }

  /** A stationary phone may report no further fix, and a new watch makes it report one. */
  function refreshAgingFix() {
    if (!previousReading || getTimeGapMs(latestFix, Date.now()) < REFRESH_AGE_MS) return;
    if (latestFix && !watcher.getFix()) {
      latestFix = undefined;
      onChange();
    }
    if (Date.now() - watchStartTime < REFRESH_AGE_MS) return;
    navigator.geolocation.clearWatch(watchId);
    watchId = startWatch();
  }

  if (signal.aborted) return watcher;
  latestFix = [...activeWatchers].map((other) => other.getFix()).find(Boolean);
  if (latestFix) queueMicrotask(onChange);
  activeWatchers.add(watcher);
  let watchId = startWatch();
  const timer = setInterval(refreshAgingFix, CHECK_INTERVAL_MS);
  signal.addEventListener("abort", () => {
    activeWatchers.delete(watcher);
    clearInterval(timer);
    navigator.geolocation.clearWatch(watchId);
  });
  return watcher;
}

/** @param {Fix | undefined} fix @param {number} time */
const getTimeGapMs = (fix, time) => Math.abs(time - (fix?.timestamp ?? Infinity));

/**
 * Return whether `candidate` should become the position of `draft`. Accuracy is not compared, because a later fix may
 * be from elsewhere. The camera app pauses the page, so the first fix after it may be the closest in time.
 * @param {Fix} candidate
 * @param {Pick<Draft, "fix" | "takenAt">} draft
 */
export function isCloserToCapture(candidate, { fix, takenAt = 0 }) {
  const currentGapMs = getTimeGapMs(fix, takenAt);
  const candidateGapMs = getTimeGapMs(candidate, takenAt);
  return currentGapMs > REFRESH_AGE_MS && candidateGapMs < Math.min(currentGapMs, MAX_FIX_AGE_MS);
}

/** @param {Fix | undefined} fix */
export const isAccurate = (fix) => fix !== undefined && fix.accuracy_m <= GOOD_ACCURACY_M;

/** @param {Fix | undefined} fix @param {boolean} isDenied */
export function createPositionNote(fix, isDenied) {
  if (!fix) {
    const text = isDenied ? _("Location is off. Allow it in the phone's settings.") : _("No GPS position yet.");
    return createNote(text, "warning");
  }
  const values = { metres: fix.accuracy_m };
  if (isAccurate(fix)) return createNote(_("GPS: within %(metres)s m", values), "success");
  return createNote(_("GPS: only within %(metres)s m. Wait under open sky.", values), "warning");
}
