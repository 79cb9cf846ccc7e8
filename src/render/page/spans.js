// Where in time each weight lies.
//
// A wait is noted when it ends, and short ones later still, in sums. So what a thread notes in one slot is spread back
// over as many slots as it takes to fit beside the thread's running.

/**
 * For each weight, how many slots it covers, up to and with its own.
 * @param {import("./profile.js").Head} head
 * @param {import("./profile.js").Weights} weights
 */
export function spansOf({ events, wall, slotNs, slotCount, weightCount }, weights) {
  const spans = new Int32Array(weightCount).fill(1);
  if (!wall && !events.some((event) => event.waiting)) return spans;
  /** @param {number} i */
  const placeOf = (i) => weights.thread[i] * slotCount + weights.slot[i];
  /** @param {number} i */
  const isSpread = (i) => events[weights.event[i]].waiting || (wall && weights.period[i] / weights.samples[i] > slotNs);
  /** @type {Map<number, number>[]} Nanoseconds by thread and slot. */
  const [fixed, spread] = [new Map(), new Map()];
  for (let i = 0; i < weightCount; i++) {
    const sums = isSpread(i) ? spread : wall ? fixed : null;
    if (sums && weights.slot[i] >= 0) sums.set(placeOf(i), (sums.get(placeOf(i)) || 0) + weights.period[i]);
  }
  /** @type {Map<number, number>} */
  const spanAt = new Map();
  for (const [place, time] of spread) {
    let span = 0;
    for (let left = time; span <= place % slotCount && (!span || left > slotNs / 2); span++) {
      left -= Math.max(slotNs - (fixed.get(place - span) || 0), 0);
    }
    spanAt.set(place, span);
  }
  for (let i = 0; i < weightCount; i++) if (weights.slot[i] >= 0 && isSpread(i)) spans[i] = spanAt.get(placeOf(i)) || 1;
  return spans;
}
