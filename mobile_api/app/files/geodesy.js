// Distances and directions on a sphere. They hold at any distance, and across the antimeridian.

export const METRES_PER_DEGREE = 111_195;

/** @param {number} degrees */
export const toRadians = (degrees) => (degrees * Math.PI) / 180;

/** @param {Coordinates} from @param {Coordinates} to */
export function getDistanceM(from, to) {
  const latitudeTerm = Math.sin(toRadians(to.latitude - from.latitude) / 2) ** 2;
  const longitudeTerm = Math.sin(toRadians(to.longitude - from.longitude) / 2) ** 2;
  const haversine =
    latitudeTerm + Math.cos(toRadians(from.latitude)) * Math.cos(toRadians(to.latitude)) * longitudeTerm;
  return (METRES_PER_DEGREE * 2 * Math.asin(Math.sqrt(Math.min(1, haversine)))) / toRadians(1);
}

/** Return the initial bearing in radians, clockwise from north. @param {Coordinates} from @param {Coordinates} to */
export function getBearing(from, to) {
  const [start, end, longitudeGap] = [from.latitude, to.latitude, to.longitude - from.longitude].map(toRadians);
  const east = Math.sin(longitudeGap) * Math.cos(end);
  const north = Math.cos(start) * Math.sin(end) - Math.sin(start) * Math.cos(end) * Math.cos(longitudeGap);
  return Math.atan2(east, north);
}
