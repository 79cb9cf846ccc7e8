// The marks of time under the strip and over the timeline.
import { themeColour } from "./palette.js";
import { momentText } from "./words.js";

export const AXIS_HEIGHT = 17;
const LEAST_TICK_GAP = 90;

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {{left: number, top: number, width: number}} place
 * @param {number} from In nanoseconds.
 * @param {number} to
 */
export function drawAxis(pen, { left, top, width }, from, to) {
  const least = (to - from) * LEAST_TICK_GAP / width, power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= least) || 10);
  pen.fillStyle = themeColour("muted");
  pen.font = "11px system-ui, sans-serif";
  for (let tick = Math.ceil(from / step); tick * step < to - least / 2; tick++) {
    const x = left + Math.round((tick * step - from) / (to - from) * width);
    pen.fillRect(x, top, 1, 6);
    pen.fillText(momentText(tick * step, step), x + 4, top + 10);
  }
}
