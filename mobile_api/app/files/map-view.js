// The map's projection: equirectangular around the view's centre, so that it has no edge at the antimeridian.

import { METRES_PER_DEGREE, toRadians } from "./geodesy.js";
import { clamp } from "./pit-depths.js";

const MIN_METRES_PER_PX = 0.1;
const MAX_METRES_PER_PX = 150_000;
const MAX_LATITUDE = 85;
/** Fitting never shows less than this on each side of the centre. */
const MIN_FIT_RADIUS_M = 50;
const FIT_MARGIN_PX = 56;

/** @param {number} degrees */
const wrapLongitude = (degrees) => degrees - 360 * Math.round(degrees / 360);

/** Return the centre of the smallest box around `points`, which may cross the antimeridian. @param {Coordinates[]} points */
export function findCentre(points) {
  const longitudes = Float64Array.from(points, ({ longitude }) => longitude).sort();
  const latitudes = Float64Array.from(points, ({ latitude }) => latitude).sort();
  const last = points.length - 1;
  let widestGap = longitudes[0] + 360 - longitudes[last];
  let west = longitudes[0];
  for (let index = 1; index <= last; index++) {
    if (longitudes[index] - longitudes[index - 1] <= widestGap) continue;
    widestGap = longitudes[index] - longitudes[index - 1];
    west = longitudes[index];
  }
  return { latitude: (latitudes[0] + latitudes[last]) / 2, longitude: wrapLongitude(west + (360 - widestGap) / 2) };
}

/** Pixel coordinates are relative to the centre, with y downwards. */
export class MapView {
  latitude = 0;
  longitude = 0;
  metresPerPx = MAX_METRES_PER_PX;

  get pxPerDegree() {
    const y = METRES_PER_DEGREE / this.metresPerPx;
    return { x: y * Math.cos(toRadians(this.latitude)), y };
  }

  /** Return a function from coordinates to pixels, for the current view. */
  createProjection() {
    const { latitude, longitude, pxPerDegree } = this;
    return (/** @type {Coordinates} */ point) => ({
      x: wrapLongitude(point.longitude - longitude) * pxPerDegree.x,
      y: (latitude - point.latitude) * pxPerDegree.y,
    });
  }

  /** @param {Coordinates} centre */
  setCentre({ latitude, longitude }) {
    this.latitude = clamp(latitude, -MAX_LATITUDE, MAX_LATITUDE);
    this.longitude = wrapLongitude(longitude);
  }

  /** Move the content by `x` and `y` pixels. @param {number} x @param {number} y */
  pan(x, y) {
    const { latitude, longitude, pxPerDegree } = this;
    this.setCentre({ latitude: latitude + y / pxPerDegree.y, longitude: longitude - x / pxPerDegree.x });
  }

  /** Enlarge by `factor`, around the pixel at `x` and `y`. @param {number} factor */
  zoom(factor, x = 0, y = 0) {
    this.pan(-x, -y);
    this.metresPerPx = clamp(this.metresPerPx / factor, MIN_METRES_PER_PX, MAX_METRES_PER_PX);
    this.pan(x, y);
  }

  /** Show `points` around `centre`. @param {Coordinates} centre @param {Coordinates[]} points @param {number} sizePx */
  fit(centre, points, sizePx) {
    this.setCentre(centre);
    this.metresPerPx = 1;
    const offsets = points.map(this.createProjection());
    const radiusM = offsets.reduce((max, { x, y }) => Math.max(max, Math.abs(x), Math.abs(y)), MIN_FIT_RADIUS_M);
    this.zoom((sizePx / 2 - FIT_MARGIN_PX) / radiusM);
  }

  /** Return the longest distance of 1, 2 or 5 times a power of ten that fits `maxWidthPx`. @param {number} maxWidthPx */
  getScaleBar(maxWidthPx) {
    const maxMetres = maxWidthPx * this.metresPerPx;
    const power = 10 ** Math.floor(Math.log10(maxMetres));
    const metres = power * ([5, 2].find((digit) => digit * power <= maxMetres) ?? 1);
    return { metres, widthPx: metres / this.metresPerPx };
  }
}
