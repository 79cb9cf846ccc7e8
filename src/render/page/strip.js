// Activity over time, on which a range is dragged.
import { byId, freshPen } from "./dom.js";
import { themeColour, tintColour } from "./palette.js";
import { amountText } from "./words.js";

const AXIS_HEIGHT = 17;
const LEAST_TICK_GAP = 90;
const LEAST_DRAG = 3;

export class Strip {
  /**
   * @param {import("./profile.js").Profile} profile
   * @param {(range: number[], done: boolean) => void} choose
   */
  constructor(profile, choose) {
    this.profile = profile;
    this.choose = choose;
    this.canvas = byId("strip");
    /** @type {number[]} */
    this.range = [];
    /** @type {number | null} */
    let anchor = null;
    /** @param {PointerEvent} event */
    const drag = ({ offsetX, type }) => {
      if (anchor === null) return;
      const range = Math.abs(offsetX - anchor) < LEAST_DRAG ? [] : this.between(anchor, offsetX);
      if (type === "pointerup") anchor = null;
      choose(range, anchor === null);
    };
    this.canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      anchor = event.offsetX;
      this.canvas.setPointerCapture(event.pointerId);
    });
    this.canvas.addEventListener("pointermove", drag);
    this.canvas.addEventListener("pointerup", drag);
    this.canvas.addEventListener("pointercancel", () => { anchor = null; });
  }

  /**
   * The slots that a drag touches.
   * @param {number[]} ends
   */
  between(...ends) {
    const count = this.profile.slotCount;
    const slots = ends.map((x) => Math.max(0, Math.min(Math.floor(x / this.canvas.clientWidth * count), count - 1)));
    return [Math.min(...slots), Math.max(...slots) + 1];
  }

  /**
   * Returns whether the key is one of the strip's.
   * @param {KeyboardEvent} event
   */
  press({ key, shiftKey }) {
    if (key !== "ArrowLeft" && key !== "ArrowRight") return false;
    const count = this.profile.slotCount, [from, to] = this.range;
    const step = Math.ceil(count / 50) * (key === "ArrowLeft" ? -1 : 1);
    const move = Math.max(-from, Math.min(step, count - to));
    if (!this.range.length) this.choose([0, Math.ceil(count / 10)], true);
    else if (shiftKey) this.choose([from, Math.max(from + 1, Math.min(to + step, count))], true);
    else this.choose([from + move, to + move], true);
    return true;
  }

  /**
   * @param {import("./selection.js").Selection} selection
   * @param {number[]} range
   */
  show({ runningAt, waitingAt }, range) {
    this.range = range;
    const count = this.profile.slotCount, pen = freshPen(this.canvas);
    const width = this.canvas.clientWidth, floor = this.canvas.clientHeight - AXIS_HEIGHT;
    const [from, to] = range.length ? range : [0, count];
    /** @param {number} slot */
    const leftOf = (slot) => Math.round(slot / count * width);
    let peak = 1;
    for (let slot = 0; slot < count; slot++) peak = Math.max(peak, runningAt[slot] + waitingAt[slot]);
    pen.fillStyle = themeColour("panel");
    pen.fillRect(0, 0, width, floor);
    for (let slot = 0; slot < count; slot++) {
      const left = leftOf(slot), wide = leftOf(slot + 1) - left;
      const running = runningAt[slot] / peak * (floor - 3), waiting = waitingAt[slot] / peak * (floor - 3);
      pen.globalAlpha = slot >= from && slot < to ? 1 : 0.3;
      pen.fillStyle = tintColour("user");
      pen.fillRect(left, floor - running, wide, running);
      pen.fillStyle = tintColour("waiting");
      pen.fillRect(left, floor - running - waiting, wide, waiting);
    }
    pen.globalAlpha = 1;
    pen.strokeStyle = themeColour("accent");
    if (range.length) pen.strokeRect(leftOf(from) + 0.5, 0.5, leftOf(to) - leftOf(from) - 1, floor - 1);
    this.drawAxis(pen, width, floor);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number} width
   * @param {number} floor
   */
  drawAxis(pen, width, floor) {
    const length = this.profile.slotCount * this.profile.slotNs, least = length * LEAST_TICK_GAP / width;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => power * factor >= least) || 10);
    pen.fillStyle = themeColour("muted");
    pen.font = "11px system-ui, sans-serif";
    for (let time = 0; time < length - least / 2; time += step) {
      const x = Math.round(time / length * width);
      pen.fillRect(x, floor, 1, 6);
      pen.fillText(amountText(time, true), x + 4, floor + 10);
    }
  }
}
