// What each stack weighs in the chosen view, thread and range of time.

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./words.js").Unit} Unit */

/**
 * @typedef {object} View
 * @property {string} key
 * @property {string} label
 * @property {string} noun What follows its total.
 * @property {Unit} unit
 * @property {boolean[]} events
 */

/**
 * The arrays are by stack, but for the last two, which are by slot of time and ignore the range.
 * @typedef {object} Selection
 * @property {View} view
 * @property {boolean} compared
 * @property {boolean} scaled The baseline is scaled to the same total.
 * @property {"value" | "before"} side The one that widths and shares are of.
 * @property {number} whole That side's total.
 * @property {number} skip How many frames at the root of each stack are left out.
 * @property {Uint32Array} stacks Those that weigh something.
 * @property {number} total
 * @property {number} totalBefore
 * @property {number} samples Real ones. Waits and unsampled running are summed and cut, so their number says nothing.
 * @property {number} worth What counts as one sample in a comparison.
 * @property {number} worthBefore
 * @property {Float64Array} value
 * @property {Float64Array} waiting The part of the value that was spent so.
 * @property {Float64Array} before The baseline's value.
 * @property {Float64Array} runningAt
 * @property {Float64Array} waitingAt
 */

/**
 * The first reading is split into its parts or its events, and each further one is a view. The usual one is marked.
 * @param {Profile} profile
 * @returns {(View & {usual?: boolean})[]}
 */
export function viewsOf({ events, readings, compared }) {
  const views = readings.slice(Number(compared)).flatMap(({ key, title, mixesStates }, place) => {
    const own = events.filter((event) => compared || event.reading === place);
    /** @type {(id: string, label: string, members: typeof events, noun?: string) => View & {usual?: boolean}} */
    const view = (id, label, members, noun = label.toLowerCase()) => ({
      key: id, label, noun, unit: own[0]?.unit || "count", events: events.map((event) => members.includes(event)),
    });
    if (mixesStates && !place) {
      return [
        view("cpu", "Running", own.filter((event) => !event.waiting)),
        view("wait", "Waiting", own.filter((event) => event.waiting)),
        { ...view(key, title || "Wall", own), usual: true },
      ];
    }
    if (title) return [view(key, title, own)];
    const hasHeapViews = !compared && readings.length > 1;
    return own.filter(({ baseline, unit }) => !baseline && !(hasHeapViews && unit === "bytes")).map((event, index) => ({
      ...view(String(index), event.name, compared ? own : [event], event.name), unit: event.unit,
    }));
  });
  return views.length ? views : [{ key: "0", label: "", noun: "", unit: "count", events: events.map(() => true) }];
}

/**
 * @param {import("./profile.js").Thread} thread
 * @param {string} choice As in the state.
 */
export function isPicked({ name, tid, program }, choice) {
  return !choice || choice === `${tid}/${name}` || choice === `all/${name}` || choice === `program/${program}`;
}

/**
 * @param {Profile} profile
 * @param {View} view
 * @param {import("./state.js").State} state
 * @returns {Selection}
 */
export function select(profile, view, state) {
  const { weights, stackCount, slotCount, readings } = profile;
  const picked = profile.threads.map((thread) => isPicked(thread, state.thread));
  const ranged = state.range.length > 0;
  const [from, to] = state.range;
  const [value, waiting, before] = [0, 1, 2].map(() => new Float64Array(stackCount));
  const [runningAt, waitingAt] = [0, 1].map(() => new Float64Array(slotCount + 1));
  const unsampled = profile.functions.findIndex(({ name }) => name === "[unsampled running]");
  let total = 0, totalBefore = 0, samples = 0, samplesBefore = 0;
  for (let i = 0; i < profile.weightCount; i++) {
    if (!view.events[weights.event[i]] || !picked[weights.thread[i]]) continue;
    const event = profile.events[weights.event[i]], stack = weights.stack[i], end = weights.slot[i] + 1;
    const length = weights.span[i];
    let period = weights.period[i];
    if (end) {
      const steps = event.waiting ? waitingAt : runningAt;
      steps[end - length] += period / length;
      steps[end] -= period / length;
    }
    if (ranged) period *= (Math.min(end, to) - Math.max(end - length, from)) / length;
    if (period <= 0) continue;
    const count = event.waiting || profile.frames[profile.ownEnds[stack] - 1] === unsampled ? 0 : weights.samples[i];
    if (event.baseline) {
      before[stack] += period;
      totalBefore += period;
      samplesBefore += count;
    } else {
      value[stack] += period;
      if (event.waiting) waiting[stack] += period;
      total += period;
      samples += count;
    }
  }
  for (const steps of [runningAt, waitingAt]) {
    for (let slot = 1; slot < slotCount; slot++) steps[slot] += steps[slot - 1];
  }

  /** @type {(reading: number, sum: number, count: number) => number} */
  const worthOf = (reading, sum, count) => readings[reading].grain || (count ? sum / count : 1);
  const scale = state.shares && total && totalBefore ? total / totalBefore : 1;
  const worthBefore = worthOf(0, totalBefore, samplesBefore) * scale;
  if (scale !== 1) before.forEach((each, stack) => { before[stack] = each * scale; });
  totalBefore *= scale;

  const stacks = new Uint32Array(stackCount);
  let kept = 0;
  for (let stack = 0; stack < stackCount; stack++) if (value[stack] || before[stack]) stacks[kept++] = stack;
  const side = state.widths === "before" ? "before" : "value";
  return {
    view, total, totalBefore, samples, worthBefore, value, waiting, before, runningAt, waitingAt, side,
    compared: profile.compared,
    scaled: state.shares,
    whole: side === "before" ? totalBefore : total,
    worth: worthOf(Number(profile.compared), total, samples),
    skip: Number(profile.rooted && !state.roots),
    stacks: stacks.subarray(0, kept),
  };
}
