// When each thread ran and waited. render/flame/page_timeline.c packs it. All times here are in microseconds.
import { openPart } from "./parts.js";
import { namePrograms } from "./profile.js";
import { isPicked } from "./selection.js";

/** The kinds of stretch. Waits lie over running. */
export const [RUNNING, BLOCKED, PREEMPTED, CRITICAL] = [0, 1, 2, 3];
export const STRETCH_NAMES = ["running", "blocked", "waiting for a CPU", "on the critical path"];

/**
 * @typedef {object} LanesHead
 * @property {string[]} texts
 * @property {[pid: number, tid: number, name: number, commandLine: number, stretchCount: number][]} threads
 * @property {boolean} hasEveryWait Otherwise a thread is only known to have run at its samples.
 * @property {number} cutAt Unless 0, there was too much, and the timeline ends here.
 * @property {number} stackCount
 * @property {number} causeCount
 */

/**
 * Its stretches are those from `first` up to `after`, in the order of their starts.
 * @typedef {import("./profile.js").Thread & Record<"first" | "after" | "start" | "end", number> & {line: string}} Lane
 * @typedef {{lane: Lane} | {lane: null, title: string}} Row A thread, or the heading of a process.
 */

export class Lanes {
  /** @param {{head: LanesHead, next: () => number}} part */
  constructor({ head, next }) {
    const count = head.threads.reduce((sum, thread) => sum + thread[4], 0), { texts } = head;
    this.head = head;
    this.stacks = new Uint32Array(2 * head.stackCount).map(next);
    this.causes = new Uint32Array(4 * head.causeCount).map(next);
    /** @type {Lane[]} */
    this.all = head.threads.map(([pid, tid, name, line]) => ({
      pid, tid, name: texts[name], line: texts[line], program: "", first: 0, after: 0, start: Infinity, end: 0,
    }));
    namePrograms(this.all);
    this.laneOf = new Uint32Array(count);
    for (let lane = 0, first = 0; first < count; lane++) this.laneOf.fill(lane, first, first += head.threads[lane][4]);
    this.kind = new Uint8Array(count).map(next);
    this.start = new Float64Array(count);
    for (let i = 0; i < count; i++) {
      this.start[i] = next() + (i && this.laneOf[i - 1] === this.laneOf[i] ? this.start[i - 1] : 0);
    }
    this.end = this.start.map((start) => start + next());
    this.gaps = new Uint32Array(count).map(next);
    this.cause = new Uint32Array(count).map(next);
    for (let i = 0; i < count; i++) {
      const lane = this.all[this.laneOf[i]];
      if (!lane.after) Object.assign(lane, { first: i, start: this.start[i] });
      lane.after = i + 1;
      lane.end = Math.max(lane.end, this.end[i]);
    }
    this.hasPath = this.kind.includes(CRITICAL);
  }

  /**
   * Processes in the order of their starts, each with its threads that were there between two times.
   * @param {string} choice Of threads, as in the state.
   * @param {number[]} span
   * @returns {Row[]}
   */
  rows(choice, [from, to]) {
    /** @type {Map<number, Lane[]>} */
    const processes = new Map();
    // Where there are command lines, the list of threads goes by those.
    const shown = this.all.filter((lane) => lane.start < to && lane.end >= from &&
      isPicked(lane.line ? { ...lane, name: lane.line, program: lane.line } : lane, choice));
    for (const lane of shown.sort((a, b) => a.start - b.start || a.tid - b.tid)) {
      if (!processes.has(lane.pid)) processes.set(lane.pid, []);
      processes.get(lane.pid)?.[lane.tid === lane.pid ? "unshift" : "push"](lane);
    }
    return [...processes.values()].flatMap((lanes) => {
      const [{ program, pid, tid, line }] = lanes, rows = lanes.map((lane) => ({ lane }));
      if (lanes.length === 1 && tid === pid && !line) return rows;
      return [{ lane: null, title: `${program} (${pid})${line && `: ${line}`}` }, ...rows];
    });
  }

  /**
   * For each kind, how much of each of some equal columns of time it covers, from 0 to 1.
   * @param {Lane} lane
   * @param {number[]} span
   * @param {Float32Array[]} covers
   */
  cover({ first, after }, [from, to], covers) {
    const { start, end, gaps, kind } = this, width = covers[0].length, scale = width / (to - from);
    for (const cover of covers) cover.fill(0);
    for (let i = first; i < after && start[i] < to; i++) {
      if (end[i] <= from) continue;
      const left = Math.max((start[i] - from) * scale, 0), right = Math.min((end[i] - from) * scale, width);
      const cover = covers[kind[i]], density = gaps[i] ? Math.max(1 - gaps[i] / (end[i] - start[i]), 0) : 1;
      for (let x = Math.floor(left); x < right; x++) cover[x] += (Math.min(x + 1, right) - Math.max(x, left)) * density;
    }
    if (!this.head.hasEveryWait) return;
    for (let x = 0; x < width; x++) covers[RUNNING][x] -= covers[BLOCKED][x] + covers[PREEMPTED][x];
  }

  /** @param {number} stretch */
  isWait(stretch) {
    return this.kind[stretch] === BLOCKED || this.kind[stretch] === PREEMPTED;
  }

  /**
   * The wait that has the most time between two times, or -1.
   * @param {Lane} lane
   * @param {number[]} span
   */
  waitIn({ first, after }, [from, to]) {
    const { start, end, gaps } = this;
    let best = -1, most = 0;
    for (let i = first; i < after && start[i] < to; i++) {
      const time = (Math.min(end[i], to) - Math.max(start[i], from)) * (1 - gaps[i] / (end[i] - start[i]));
      if (end[i] > from && time > most && this.isWait(i)) [best, most] = [i, time];
    }
    return best;
  }

  /** @param {number} stretch */
  wait(stretch) {
    const { texts } = this.head, [start, end] = [this.start[stretch], this.end[stretch]];
    const [leaf, object, waker, wakerTid] = this.causes.subarray(4 * this.cause[stretch]);
    const stack = [];
    for (let at = leaf; at; at = this.stacks[2 * at - 2]) stack.push(texts[this.stacks[2 * at - 1]]);
    return {
      start, end, stack, wakerTid,
      lane: this.all[this.laneOf[stretch]],
      preempted: this.kind[stretch] === PREEMPTED,
      gaps: this.gaps[stretch],
      object: texts[object],
      waker: texts[waker],
      wakerLane: this.all.filter((lane) => lane.tid === wakerTid && lane.start <= end).pop(),
    };
  }
}

/** @typedef {ReturnType<Lanes["wait"]>} Wait */

export async function loadLanes() {
  return new Lanes(await openPart("timeline-part"));
}
