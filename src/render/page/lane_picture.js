// Draws the rows of the timeline that are in sight. Each column of pixels is split among the states by their times, so
// the cost does not follow the number of waits that it holds.
import { AXIS_HEIGHT, drawAxis } from "./axis.js";
import { element, fitText } from "./dom.js";
import { BLOCKED, CRITICAL, PREEMPTED, RUNNING } from "./lanes.js";
import { STATE_TINTS, themeColour, tintColour } from "./palette.js";

export const LANE_ROW = 18;
const LANE_BAR = 14;
const PATH_BAR = 3;
/** Less of a column is an error of rounding. */
const LEAST_COVER = 0.002;

/**
 * @typedef {object} Sight
 * @property {import("./lanes.js").Lanes} lanes
 * @property {import("./lanes.js").Row[]} rows
 * @property {number[]} span
 * @property {number} scroll How far the first row is out of sight.
 * @property {number} left Where the labels end.
 * @property {number} width Of the bars.
 * @property {number} height
 * @property {boolean} litPath
 */

/**
 * As the words of an image.
 * @param {string[]} colours
 * @param {number} alpha
 */
function pixelsOf(colours, alpha) {
  const pen = /** @type {CanvasRenderingContext2D} */ (element("canvas", { width: 8, height: 1 }).getContext("2d"));
  pen.globalAlpha = alpha;
  colours.forEach((colour, x) => {
    pen.fillStyle = colour;
    pen.fillRect(x, 0, 1, 1);
  });
  return new Uint32Array(pen.getImageData(0, 0, colours.length, 1).data.buffer);
}

/**
 * @param {Sight} sight
 * @param {import("./lanes.js").Row[]} rows
 */
function barsOf({ lanes, span, width, litPath }, rows) {
  const image = new ImageData(width, rows.length * LANE_ROW), pixels = new Uint32Array(image.data.buffer);
  const colours = [...STATE_TINTS.map((tint) => tintColour(tint)), themeColour("match")];
  const full = pixelsOf(colours, 1), pale = litPath ? pixelsOf(colours, 0.35) : full;
  const covers = colours.map(() => new Float32Array(width)), stacked = [RUNNING, PREEMPTED, BLOCKED];
  rows.forEach(({ lane }, row) => {
    if (!lane) return;
    lanes.cover(lane, span, covers);
    const top = row * LANE_ROW + (LANE_ROW - LANE_BAR) / 2;
    for (let x = 0; x < width; x++) {
      const isLit = litPath && covers[CRITICAL][x] > LEAST_COVER;
      let y = top + LANE_BAR, sum = 0;
      for (const kind of stacked) {
        if (covers[kind][x] < LEAST_COVER) continue;
        sum += covers[kind][x];
        const until = Math.max(top, Math.min(y - 1, top + Math.round(LANE_BAR * (1 - sum))));
        while (y > until) pixels[--y * width + x] = (isLit ? full : pale)[kind];
      }
      for (y = top; isLit && y < top + PATH_BAR; y++) pixels[y * width + x] = full[CRITICAL];
    }
  });
  const canvas = element("canvas", { width: image.width, height: image.height });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}

/**
 * @param {Sight} sight
 * @param {number} row
 */
function rowTop({ scroll }, row) {
  return AXIS_HEIGHT + row * LANE_ROW - scroll;
}

/**
 * @param {Sight} sight
 * @param {number} time
 */
export function placeOfTime({ left, width, span: [from, to] }, time) {
  return left + (time - from) / (to - from) * width;
}

/**
 * An outline, and an arrow from the lane of its waker.
 * @param {CanvasRenderingContext2D} pen
 * @param {Sight} sight
 * @param {import("./lanes.js").Wait} wait
 */
function drawWait(pen, sight, { lane, wakerLane, start, end }) {
  const [row, wakerRow] = [lane, wakerLane].map((each) => sight.rows.findIndex((other) => other.lane === each));
  if (row < 0) return;
  const [left, right] = [start, end].map((time) =>
    Math.round(Math.max(sight.left - 9, Math.min(placeOfTime(sight, time), sight.left + sight.width + 9))));
  const middle = rowTop(sight, row) + LANE_ROW / 2;
  pen.lineWidth = 2;
  pen.fillStyle = pen.strokeStyle = themeColour("ink");
  pen.strokeRect(left, middle - LANE_BAR / 2, right - left, LANE_BAR);
  if (wakerRow < 0 || wakerRow === row) return;
  const tail = rowTop(sight, wakerRow) + LANE_ROW / 2, back = Math.sign(tail - middle);
  const tip = middle + back * LANE_BAR / 2;
  pen.fillRect(right - 1, tail, 2, tip + back * 4 - tail);
  pen.beginPath();
  pen.arc(right, tail, 3, 0, 2 * Math.PI);
  pen.moveTo(right, tip);
  pen.lineTo(right - 5, tip + back * 7);
  pen.lineTo(right + 5, tip + back * 7);
  pen.fill();
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Sight} sight
 * @param {import("./lanes.js").Wait[]} marked
 */
export function drawLanes(pen, sight, marked) {
  const { left, width, height, span } = sight, first = Math.floor(sight.scroll / LANE_ROW);
  const rows = sight.rows.slice(first, first + Math.ceil(height / LANE_ROW) + 1);
  const [ink, muted, panel] = ["ink", "muted", "panel"].map(themeColour);
  pen.font = "12px system-ui, sans-serif";
  pen.imageSmoothingEnabled = false;
  if (rows.length) pen.drawImage(barsOf(sight, rows), left, rowTop(sight, first));
  rows.forEach((row, place) => {
    const top = rowTop(sight, first + place);
    pen.fillStyle = panel;
    if (!row.lane) pen.fillRect(0, top, left + width, LANE_ROW);
    pen.fillStyle = row.lane ? ink : muted;
    const id = row.lane ? ` ${row.lane.tid}` : "", room = row.lane ? left - pen.measureText(id).width : left + width;
    pen.fillText(fitText(pen, row.lane ? row.lane.name : row.title, room - 12) + id, 4, top + LANE_ROW / 2);
  });
  pen.save();
  pen.beginPath();
  pen.rect(left, 0, width, height);
  pen.clip();
  for (const wait of marked) drawWait(pen, sight, wait);
  pen.restore();
  pen.clearRect(0, 0, left + width, AXIS_HEIGHT);
  drawAxis(pen, { left, top: 0, width }, span[0] * 1000, span[1] * 1000);
}
