// Activity or the heap's size over time, on which a range is dragged.
import { AXIS_HEIGHT, drawAxis } from "./axis.js";
import { byId, freshPen, onDrag } from "./dom.js";
import { themeColour, tintColour } from "./palette.js";
import { amountText } from "./words.js";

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
    onDrag(this.canvas, (ends, done) => choose(ends.length ? this.between(ends) : [], done));
  }

  /**
   * The slots that a drag touches.
   * @param {number[]} ends
   */
  between(ends) {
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
  show(selection, range) {
    const sizes = selection.view.unit === "bytes" && this.profile.heapSizes;
    const { waitingAt } = selection, runningAt = sizes || selection.runningAt;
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
      pen.fillStyle = tintColour("running");
      pen.fillRect(left, floor - running, wide, running);
      pen.fillStyle = tintColour("blocked");
      pen.fillRect(left, floor - running - waiting, wide, waiting);
    }
    pen.globalAlpha = 1;
    pen.strokeStyle = themeColour("accent");
    if (range.length) pen.strokeRect(leftOf(from) + 0.5, 0.5, leftOf(to) - leftOf(from) - 1, floor - 1);
    drawAxis(pen, { left: 0, top: floor, width }, 0, count * this.profile.slotNs);
    byId("heap-size").textContent = sizes ? `The heap's size, up to ${amountText(peak, "bytes")}` : "";
  }
}
