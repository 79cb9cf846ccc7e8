// What each stack weighs in the chosen view, thread and range of time.

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {{key: string, label: string, isTime: boolean, unit: string, events: boolean[]}} View */

/**
 * The arrays are by stack, but for the last two, which are by slot of time and ignore the range.
 * @typedef {object} Selection
 * @property {View} view
 * @property {boolean} compared
 * @property {number} skip How many frames at the root of each stack are left out.
 * @property {Uint32Array} stacks Those that weigh something.
 * @property {number} total
 * @property {number} totalBefore
 * @property {number} samples Of running. Waits are summed and cut, so their number says nothing.
 * @property {Float64Array} value
 * @property {Float64Array} waiting The part of the value that was spent so.
 * @property {Float64Array} before The baseline's value.
 * @property {Float64Array} runningAt
 * @property {Float64Array} waitingAt
 */

/**
 * @param {Profile} profile
 * @returns {View[]}
 */
export function viewsOf({ events, compared, wall }) {
  if (wall) {
    const both = events.some((event) => event.name === "critical-time") ? "Critical path" : "Wall";
    return [
      { key: "cpu", label: "Running", events: events.map((event) => !event.waiting) },
      { key: "wait", label: "Waiting", events: events.map((event) => event.waiting) },
      { key: "wall", label: both, events: events.map(() => true) },
    ].map((view) => ({ ...view, isTime: true, unit: view.label.toLowerCase() }));
  }
  const views = events.filter((event) => !event.baseline).map((event, index) => ({
    key: String(index),
    label: event.name,
    isTime: event.isTime,
    unit: event.name,
    events: events.map((other) => compared || other === event),
  }));
  return views.length ? views : [{ key: "0", label: "", isTime: false, unit: "", events: events.map(() => true) }];
}

/**
 * @param {Profile} profile
 * @param {View} view
 * @param {import("./state.js").State} state
 * @returns {Selection}
 */
export function select(profile, view, state) {
  const { weights, stackCount, slotCount } = profile;
  const picked = profile.threads.map(({ name, tid }) => ["", `all/${name}`, `${tid}/${name}`].includes(state.thread));
  const ranged = state.range.length > 0;
  const [from, to] = state.range;
  const [value, waiting, before] = [0, 1, 2].map(() => new Float64Array(stackCount));
  const [runningAt, waitingAt] = [0, 1].map(() => new Float64Array(slotCount + 1));
  let total = 0, totalBefore = 0, samples = 0;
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
    if (event.baseline) {
      before[stack] += period;
      totalBefore += period;
    } else {
      value[stack] += period;
      if (event.waiting) waiting[stack] += period;
      total += period;
      if (!event.waiting) samples += weights.samples[i];
    }
  }
  for (const steps of [runningAt, waitingAt]) {
    for (let slot = 1; slot < slotCount; slot++) steps[slot] += steps[slot - 1];
  }
  if (state.shares && total && totalBefore) {
    for (let stack = 0; stack < stackCount; stack++) before[stack] *= total / totalBefore;
    totalBefore = total;
  }
  const stacks = new Uint32Array(stackCount);
  let kept = 0;
  for (let stack = 0; stack < stackCount; stack++) if (value[stack] || before[stack]) stacks[kept++] = stack;
  return {
    view, total, totalBefore, samples, value, waiting, before, runningAt, waitingAt,
    compared: profile.compared,
    skip: Number(profile.rooted && !state.roots),
    stacks: stacks.subarray(0, kept),
  };
}

/**
 * The threads of each name, heaviest first, with their shares of the view.
 * @param {Profile} profile
 * @param {View} view
 */
export function threadGroups({ threads, events, weights, weightCount }, view) {
  const sums = new Float64Array(threads.length);
  for (let i = 0; i < weightCount; i++) {
    const event = weights.event[i];
    if (view.events[event] && !events[event].baseline) sums[weights.thread[i]] += weights.period[i];
  }
  const whole = sums.reduce((sum, value) => sum + value, 0) || 1;
  /** @type {Map<string, {name: string, share: number, members: {tid: number, share: number}[]}>} */
  const groups = new Map();
  threads.forEach(({ name, tid }, index) => {
    const group = groups.get(name) || { name, share: 0, members: [] };
    group.share += sums[index] / whole;
    group.members.push({ tid, share: sums[index] / whole });
    groups.set(name, group);
  });
  for (const group of groups.values()) group.members.sort((a, b) => b.share - a.share);
  return [...groups.values()].sort((a, b) => b.share - a.share);
}
