// The phone's own starting boundaries: the rows at which the photo's mean colour changes most. It is not a model.

const ROW_COUNT = 64;
const MIN_THICKNESS_ROWS = 6;
const BOUNDARY_COUNT = 2;

/** Return the mean colour of each row of the middle half of `image`. @param {HTMLImageElement} image @param {number} top @param {number} bottom */
function sampleRows(image, top, bottom) {
  const canvas = Object.assign(document.createElement("canvas"), { width: 1, height: ROW_COUNT });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const { naturalWidth: width, naturalHeight: height } = image;
  context.imageSmoothingQuality = "high";
  context.drawImage(image, width / 4, top * height, width / 2, (bottom - top) * height, 0, 0, 1, ROW_COUNT);
  const { data } = context.getImageData(0, 0, 1, ROW_COUNT);
  return Array.from({ length: ROW_COUNT }, (_value, row) => [...data.subarray(4 * row, 4 * row + 3)]);
}

/** Return the sum of squared deviations from the mean colour. @param {number[][]} rows */
function computeError(rows) {
  const mean = rows[0].map((_value, channel) => rows.reduce((sum, row) => sum + row[channel], 0) / rows.length);
  return rows.flatMap((row) => row.map((value, channel) => (value - mean[channel]) ** 2)).reduce((a, b) => a + b);
}

/**
 * Split the part of `image` between the positions `top` and `bottom` by binary segmentation.
 * @param {HTMLImageElement} image
 * @param {number} top
 * @param {number} bottom
 * @returns {Horizon[]}
 */
export function proposeHorizons(image, top, bottom) {
  const rows = sampleRows(image, top, bottom);
  /** @param {number[]} edges */
  const computeTotalError = (edges) =>
    edges.slice(1).reduce((sum, edge, index) => sum + computeError(rows.slice(edges[index], edge)), 0);
  let edges = [0, ROW_COUNT];
  for (let count = 0; count < BOUNDARY_COUNT; count++) {
    const candidates = [...rows.keys()]
      .filter((row) => edges.every((edge) => Math.abs(edge - row) >= MIN_THICKNESS_ROWS))
      .map((row) => [...edges, row].sort((first, second) => first - second));
    const errors = candidates.map(computeTotalError);
    edges = candidates[errors.indexOf(Math.min(...errors))];
  }
  const positions = edges.map((edge) => top + ((bottom - top) * edge) / ROW_COUNT);
  return positions.slice(1).map((position, index) => ({ label: null, top: positions[index], bottom: position }));
}
