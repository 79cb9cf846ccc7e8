// The timeline: zooming, dragging a range, and choosing a wait.
import { AXIS_HEIGHT } from "./axis.js";
import { byId, element, freshPen, onDrag, showTip } from "./dom.js";
import { drawLanes, LANE_ROW, placeOfTime } from "./lane_picture.js";
import { STRETCH_NAMES } from "./lanes.js";
import { themeColour } from "./palette.js";
import { amountText, momentText } from "./words.js";

/** @typedef {import("./lanes.js").Wait} Wait */
/** @typedef {import("./state.js").State} State */

const SHORTEST_SPAN = 100;
const WIDEST_LABEL = 170;

/** @param {number} microseconds */
function lengthText(microseconds) {
  return amountText(microseconds * 1000, "time");
}

/** @param {Wait} wait */
function describeWait({ start, end, gaps, preempted, object, waker, wakerTid }) {
  const state = preempted ? "Waiting for a CPU" : "Blocked";
  return [
    `${state} for ${lengthText(end - start - gaps)}${gaps ? `, in short waits over ${lengthText(end - start)}` : ""}`,
    object && `on ${object}`,
    waker && `woken by ${waker}${wakerTid ? ` (${wakerTid})` : ""}`,
  ].filter(Boolean);
}

export class Timeline {
  /**
   * @param {import("./profile.js").Profile} profile
   * @param {import("./lanes.js").Lanes} lanes
   * @param {(changes: Partial<State>) => void} change
   */
  constructor({ slotNs, slotCount }, lanes, change) {
    this.change = change;
    this.slot = slotNs / 1000;
    this.length = this.slot * slotCount;
    this.frame = byId("lanes");
    this.canvas = byId("lanes-canvas");
    /** @type {import("./lane_picture.js").Sight} */
    this.sight = { lanes, rows: [], span: [0, this.length], scroll: 0, left: 0, width: 1, height: 0, litPath: false };
    /** The stretches that are chosen and under the pointer, or -1. */
    this.chosen = this.pointed = -1;
    /** @type {number[]} The ends of a drag that goes on. */
    this.dragged = [];

    this.frame.onscroll = () => this.draw();
    this.canvas.onmousemove = (event) => this.point(event);
    this.canvas.onmouseleave = (event) => this.point(event);
    this.canvas.addEventListener("wheel", (event) => this.turnWheel(event), { passive: false });
    onDrag(this.canvas, (ends, done, event) => this.drag(ends, done, event));
    byId("zoom-in").onclick = () => this.zoom(1 / 2);
    byId("zoom-out").onclick = () => this.zoom(2);
    byId("path-label").hidden = !lanes.hasPath;
    const { cutAt, hasEveryWait } = lanes.head;
    byId("timeline-note").textContent = [
      cutAt && `It ends at ${lengthText(cutAt)}, as it is full; --time gives the rest.`,
      !hasEveryWait && "Running is known only at its samples.",
      hasEveryWait && !lanes.all.some(({ line }) => line) && "--cmdlines adds command lines.",
    ].filter(Boolean).join(" ");
  }

  /**
   * @param {import("./lanes.js").Row[]} rows
   * @param {State} state
   */
  show(rows, { span, range, path, wait: [wanted] }) {
    const { frame, sight } = this, { lanes } = sight, chosen = lanes.isWait(wanted) ? wanted : -1;
    sight.rows = rows;
    sight.litPath = path && lanes.hasPath;
    sight.span = span[0] < span[1] ? span : range.length ? range.map((slot) => slot * this.slot) : [0, this.length];
    frame.style.height = byId("lanes-extent").style.height = `${AXIS_HEIGHT + rows.length * LANE_ROW}px`;
    this.canvas.style.height = `${sight.height = frame.clientHeight}px`;
    sight.left = Math.round(Math.min(WIDEST_LABEL, frame.clientWidth / 3));
    sight.width = Math.max(frame.clientWidth - sight.left, 1);
    byId("span").textContent = `${lengthText(sight.span[1] - sight.span[0])} in sight`;
    if (chosen >= 0 && chosen !== this.chosen) this.showWait(lanes.wait(chosen));
    this.chosen = chosen;
    this.draw();
  }

  draw() {
    const { sight } = this, pen = freshPen(this.canvas);
    sight.scroll = Math.round(this.frame.scrollTop);
    drawLanes(pen, sight, [this.chosen, this.pointed].filter((at) => at >= 0).map((at) => sight.lanes.wait(at)));
    if (!this.dragged.length) return;
    pen.globalAlpha = 0.25;
    pen.fillStyle = themeColour("accent");
    const [left, right] = this.dragged.map((time) => placeOfTime(sight, time));
    pen.fillRect(left, 0, right - left, sight.height);
  }

  /** @param {Wait} wait */
  showWait(wait) {
    const { lane, wakerLane, start, end, stack } = wait, [title, ...causes] = describeWait(wait);
    const when = [start, end].map((time) => momentText(time * 1000, 1000)).join(" to ");
    byId("wait-title").textContent = title;
    byId("wait-facts").replaceChildren(...[`${lane.name} (${lane.tid}), ${when}`, ...causes]
      .map((line) => element("div", {}, line)));
    byId("wait-stack").replaceChildren(...stack.map((name) => element("li", { title: name }, name)));
    Object.assign(byId("to-waker"), { hidden: !wakerLane, onclick: () => wakerLane && this.reveal(wakerLane) });
    this.reveal(lane);
  }

  /** @param {import("./lanes.js").Lane} lane */
  reveal(lane) {
    const { frame, sight } = this, top = sight.rows.findIndex((row) => row.lane === lane) * LANE_ROW;
    if (top >= 0 && (top < frame.scrollTop || top + LANE_ROW + AXIS_HEIGHT > frame.scrollTop + sight.height)) {
      frame.scrollTop = top - sight.height / 2;
    }
  }

  /** @param {number} x */
  timeAt(x) {
    const { left, width, span: [from, to] } = this.sight;
    return from + Math.max(0, Math.min((x - left) / width, 1)) * (to - from);
  }

  /** @param {MouseEvent} event */
  hit({ offsetX, offsetY, type }) {
    const { rows, lanes, left, scroll } = this.sight, inside = type !== "mouseleave" && offsetY >= AXIS_HEIGHT;
    const row = inside ? rows[Math.floor((offsetY - AXIS_HEIGHT + scroll) / LANE_ROW)] : undefined;
    const near = [this.timeAt(offsetX - 1), this.timeAt(offsetX + 1)];
    return { row, wait: row?.lane && offsetX >= left ? lanes.waitIn(row.lane, near) : -1 };
  }

  /** @param {MouseEvent} event */
  point(event) {
    const { row, wait } = this.hit(event);
    showTip(event, !row ? [] : !row.lane ? [row.title]
      : wait < 0 ? this.describeLane(row.lane) : describeWait(this.sight.lanes.wait(wait)));
    if (wait === this.pointed) return;
    this.pointed = wait;
    this.draw();
  }

  /** @param {import("./lanes.js").Lane} lane */
  describeLane(lane) {
    const { lanes, span } = this.sight;
    const covers = STRETCH_NAMES.map(() => new Float32Array(1));
    lanes.cover(lane, span, covers);
    const times = covers.map(([cover]) => Math.round(cover * (span[1] - span[0])));
    const lines = times.map((time, kind) => time > 0 ? `${lengthText(time)} ${STRETCH_NAMES[kind]}` : "");
    return [`${lane.name} (${lane.tid})`, ...lines.filter(Boolean)];
  }

  /**
   * @param {number[]} ends None for a click.
   * @param {boolean} done
   * @param {MouseEvent} event
   */
  drag(ends, done, event) {
    const [from, to] = ends.map((x) => this.timeAt(x)), { wait } = this.hit(event);
    const range = [Math.floor(from / this.slot), Math.ceil(to / this.slot)];
    this.dragged = done || !ends.length ? [] : [from, to];
    if (!done || from === to && ends.length) this.draw();
    else if (!ends.length) this.change({ wait: wait < 0 ? [] : [wait] });
    else this.change({ range, span: this.fit(from, to - from) });
  }

  /**
   * @param {number} from
   * @param {number} wanted
   */
  fit(from, wanted) {
    const length = Math.round(Math.min(Math.max(wanted, SHORTEST_SPAN), this.length));
    const start = Math.round(Math.max(0, Math.min(from, this.length - length)));
    return [start, start + length];
  }

  /**
   * @param {number} factor Of the time in sight.
   * @param {number} [fixed] The time that stays in its place: the chosen wait's end, or else the middle.
   */
  zoom(factor, fixed) {
    const { span: [from, to], lanes } = this.sight, end = lanes.end[this.chosen];
    const centre = fixed ?? (end >= from && end <= to ? end : (from + to) / 2);
    const length = Math.max((to - from) * factor, SHORTEST_SPAN);
    this.change({ span: this.fit(centre - (centre - from) * length / (to - from), length) });
  }

  /** @param {number} share Of the time in sight. */
  pan(share) {
    const [from, to] = this.sight.span;
    this.change({ span: this.fit(from + share * (to - from), to - from) });
  }

  /** @param {WheelEvent} event */
  turnWheel(event) {
    const { deltaX, deltaY, ctrlKey, metaKey, shiftKey, offsetX } = event;
    if (ctrlKey || metaKey) this.zoom(2 ** Math.max(-1, Math.min(deltaY / 150, 1)), this.timeAt(offsetX));
    else if (shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) this.pan((deltaX || deltaY) / this.sight.width);
    else return;
    event.preventDefault();
  }

  /**
   * Chooses the longest wait in sight of the next lane that has any.
   * @param {number} step
   */
  stepWait(step) {
    const { rows, lanes, span } = this.sight, own = lanes.all[lanes.laneOf[this.chosen]];
    for (let at = rows.findIndex(({ lane }) => lane === own) + step; at >= 0 && at < rows.length; at += step) {
      const { lane } = rows[at], wait = lane ? lanes.waitIn(lane, span) : -1;
      if (wait >= 0) return this.change({ wait: [wait] });
    }
  }

  /**
   * Returns whether the key is one of the timeline's.
   * @param {string} key
   */
  press(key) {
    /** @type {Record<string, () => void>} */
    const actions = {
      "+": () => this.zoom(1 / 2),
      "=": () => this.zoom(1 / 2),
      "-": () => this.zoom(2),
      ArrowLeft: () => this.pan(-1 / 4),
      ArrowRight: () => this.pan(1 / 4),
      ArrowUp: () => this.stepWait(-1),
      ArrowDown: () => this.stepWait(1),
      c: () => byId("path").click(),
    };
    actions[key]?.();
    return key in actions;
  }
}
