// Unpacks the profile that the page carries. render/flame/flame_page.c describes the layout.
import { openPart } from "./parts.js";

/** @typedef {"user" | "kernel" | "generated" | "mark" | "thread"} Kind */
/** @typedef {{name: string, file: string, kind: Kind, inlined: boolean}} Func */
/** @typedef {{name: string, pid: number, tid: number, program: string}} Thread */
/** @typedef {import("./words.js").Unit} Unit */
/** @typedef {{name: string, unit: Unit, waiting: boolean, baseline: boolean, reading: number}} Measure */
/** @typedef {{key: string, title: string, mixesStates: boolean, grain: number}} Reading */

/**
 * @typedef {object} Head
 * @property {string} title
 * @property {string} facts
 * @property {number} quotedFiles How many source files the page has lines of.
 * @property {boolean} compared Some events are a baseline's.
 * @property {boolean} rooted Each stack begins with its thread's name.
 * @property {Func[]} functions
 * @property {Thread[]} threads
 * @property {Measure[]} events
 * @property {Reading[]} readings
 * @property {number[]} [heapSizes] The most bytes that were held in each slot.
 * @property {number} slotNs
 * @property {number} slotCount
 * @property {number} stackCount
 * @property {number} frameCount
 * @property {number} weightCount
 */

/**
 * A stack's functions are `frames` from its start up to the next one's. Its Self goes to the one before its own
 * end. A weight's slot is -1 if it has no time. It is spread evenly over `span` slots, up to and with that one.
 * @typedef {Head & Record<"starts" | "ownEnds" | "frames", Uint32Array> & {depth: number, weights: Weights}} Profile
 * @typedef {Record<"stack" | "event" | "thread" | "slot" | "span", Int32Array> &
 *   Record<"samples" | "period", Float64Array>} Weights
 */

/**
 * A thread's program is the last name of its process's main thread, or else of the first that is known.
 * @param {Thread[]} threads In the order in which they ended.
 */
export function namePrograms(threads) {
  /** @type {Map<number, string>} */
  const programs = new Map();
  for (const { pid, tid, name } of threads) if (pid === tid || !programs.has(pid)) programs.set(pid, name);
  for (const thread of threads) thread.program = thread.pid !== thread.tid && programs.get(thread.pid) || thread.name;
}

/**
 * As in `report`, Self goes to the real function and not to one that was inlined into it, nor to a wait's cause.
 * @param {Head} head
 * @param {Uint32Array} starts
 * @param {Uint32Array} frames
 */
function findOwnEnds({ functions, rooted }, starts, frames) {
  // The functions of a comparison have no kinds.
  const isCause = functions.map(({ name }) => /^\[(woken by|on) /.test(name));
  const hasCauses = isCause.includes(true);
  return starts.subarray(1).map((end, stack) => {
    const least = starts[stack] + Number(rooted) + 1;
    let own = hasCauses ? least : end;
    while (own < end && !isCause[frames[own]]) own++;
    while (own > least && functions[frames[own - 1]].inlined) own--;
    return own;
  });
}

/** @returns {Promise<Profile>} */
export async function loadProfile() {
  /** @type {{head: Head, next: () => number}} */
  const { head, next } = await openPart("profile-part");

  const starts = new Uint32Array(head.stackCount + 1);
  const frames = new Uint32Array(head.frameCount);
  let depth = 0;
  for (let stack = 0, end = 0; stack < head.stackCount; stack++) {
    for (let shared = next(), from = stack && starts[stack - 1]; shared; shared--) frames[end++] = frames[from++];
    for (let fresh = next(); fresh; fresh--) frames[end++] = next();
    starts[stack + 1] = end;
    depth = Math.max(depth, end - starts[stack]);
  }

  const count = head.weightCount;
  const weights = {
    stack: new Int32Array(count),
    event: new Int32Array(count),
    thread: new Int32Array(count),
    slot: new Int32Array(count),
    span: new Int32Array(count),
    samples: new Float64Array(count),
    period: new Float64Array(count),
  };
  for (let i = 0, stack = 0; i < count; i++) weights.stack[i] = stack += next();
  for (let i = 0; i < count; i++) weights.event[i] = next();
  for (let i = 0; i < count; i++) weights.thread[i] = next();
  for (let i = 0; i < count; i++) weights.slot[i] = next() - 1;
  for (let i = 0; i < count; i++) weights.span[i] = next();
  for (let i = 0; i < count; i++) weights.samples[i] = next();
  for (let i = 0; i < count; i++) weights.period[i] = next();

  const ends = new Int32Array(head.threads.length);
  weights.thread.forEach((thread, i) => { ends[thread] = Math.max(ends[thread], weights.slot[i]); });
  namePrograms([...ends.keys()].sort((a, b) => ends[a] - ends[b]).map((index) => head.threads[index]));
  return { ...head, starts, frames, depth, weights, ownEnds: findOwnEnds(head, starts, frames) };
}
