// Draws the map's points. Overlapping ones are skipped, so the drawing time does not grow with their number.

const MARK_RADIUS_PX = 6;
const MARK_CELL_PX = 9;
const MAX_LABEL_COUNT = 60;
const MAX_LABEL_LENGTH = 16;

/**
 * @param {HTMLCanvasElement} canvas
 * @param {import("./map-view.js").MapView} view
 * @param {MapContent} content
 * @returns {DrawnPoint[]} the points that were drawn
 */
export function drawMap(canvas, view, { points, fix, selected }) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.translate(width / 2, height / 2);
  const style = getComputedStyle(canvas);
  /** @param {string} name */
  const getColour = (name) => style.getPropertyValue(`--color-${name}`);
  const project = view.createProjection();
  const drawn = selectVisiblePoints(selected ? [selected, ...points] : points, project, width, height);

  /** @param {{x: number, y: number}} centre @param {number} radius @param {string} fill @param {string} stroke */
  function drawCircle({ x, y }, radius, fill, stroke) {
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    Object.assign(context, { fillStyle: fill, strokeStyle: stroke, lineWidth: 2 });
    context.fill();
    context.stroke();
  }

  if (fix)
    drawCircle(project(fix), Math.min(fix.accuracy_m / view.metresPerPx, width), getColour("info-soft"), "#0000");
  if (selected) drawCircle(project(selected), 2.2 * MARK_RADIUS_PX, "#0000", getColour("text"));
  const [surface, primary, planned] = ["surface", "primary", "series-2"].map(getColour);
  for (const pixel of drawn) {
    if (pixel.point.place) drawCircle(pixel, MARK_RADIUS_PX, primary, surface);
    else drawCircle(pixel, MARK_RADIUS_PX - 1, surface, planned);
  }
  Object.assign(context, { font: `${style.fontSize} ${style.fontFamily}`, fillStyle: getColour("text") });
  drawLabels(context, drawn.length <= MAX_LABEL_COUNT ? drawn : [], Number.parseFloat(style.fontSize));
  if (fix) drawPosition(context, project(fix), getColour("info"), surface);
  return drawn;
}

/**
 * Return the first of `points` in each cell of a grid over the view.
 * @param {MapPoint[]} points
 * @param {(point: Coordinates) => {x: number, y: number}} project
 * @param {number} width
 * @param {number} height
 */
function selectVisiblePoints(points, project, width, height) {
  /** @type {Map<number, DrawnPoint>} */
  const pointsByCell = new Map();
  for (const point of points) {
    const { x, y } = project(point);
    if (Math.abs(x) > width / 2 || Math.abs(y) > height / 2) continue;
    const cell = Math.round(y / MARK_CELL_PX) * width + Math.round(x / MARK_CELL_PX);
    if (!pointsByCell.has(cell)) pointsByCell.set(cell, { x, y, point });
  }
  return [...pointsByCell.values()];
}

/** Write each code that overlaps no earlier one. @param {CanvasRenderingContext2D} context @param {DrawnPoint[]} drawn @param {number} heightPx */
function drawLabels(context, drawn, heightPx) {
  /** @type {{x: number, y: number, width: number}[]} */
  const boxes = [];
  context.textAlign = "center";
  for (const { x, y, point } of drawn) {
    const text = point.code.length > MAX_LABEL_LENGTH ? `${point.code.slice(0, MAX_LABEL_LENGTH)}…` : point.code;
    const { width } = context.measureText(text);
    if (boxes.some((box) => Math.abs(box.x - x) < (box.width + width) / 2 && Math.abs(box.y - y) < heightPx)) continue;
    boxes.push({ x, y, width });
    context.fillText(text, x, y - 2.5 * MARK_RADIUS_PX);
  }
}

/** A diamond, so that colour is not the only cue. @param {CanvasRenderingContext2D} context @param {{x: number, y: number}} centre @param {string} fill @param {string} stroke */
function drawPosition(context, { x, y }, fill, stroke) {
  const path = new Path2D(`M${x} ${y - 10}l10 10l-10 10l-10-10z`);
  Object.assign(context, { fillStyle: fill, strokeStyle: stroke });
  context.fill(path);
  context.stroke(path);
}
