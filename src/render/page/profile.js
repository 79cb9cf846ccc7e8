// Unpacks the profile that the page carries. render/flame/flame_page.c describes the layout.

/** @typedef {"user" | "kernel" | "generated" | "mark" | "thread"} Kind */
/** @typedef {{name: string, file: string, kind: Kind, inlined: boolean}} Func */
/** @typedef {{name: string, isTime: boolean, waiting: boolean, baseline: boolean}} Measure */

/**
 * @typedef {object} Head
 * @property {string} title
 * @property {string} facts
 * @property {boolean} wall The events are the running and the waiting part of wall time.
 * @property {boolean} compared Some events are a baseline's.
 * @property {boolean} rooted Each stack begins with its thread's name.
 * @property {Func[]} functions
 * @property {{name: string, pid: number, tid: number}[]} threads
 * @property {Measure[]} events
 * @property {number} slotNs
 * @property {number} slotCount
 * @property {number} stackCount
 * @property {number} frameCount
 * @property {number} weightCount
 */

/**
 * A stack's functions are `frames` from its start up to the next one's. A weight's slot is -1 if it has no time. It is
 * spread evenly over `span` slots, up to and with that one.
 * @typedef {Head & {starts: Uint32Array, frames: Uint32Array, depth: number, weights: Weights}} Profile
 * @typedef {Record<"stack" | "event" | "thread" | "slot" | "span", Int32Array> &
 *   Record<"samples" | "period", Float64Array>} Weights
 */

/** @param {string} base64 */
async function inflate(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const inflater = new (/** @type {any} */ (window).DecompressionStream)("deflate");
  return new Uint8Array(await new Response(new Blob([packed]).stream().pipeThrough(inflater)).arrayBuffer());
}

/**
 * @param {string} base64
 * @returns {Promise<Profile>}
 */
export async function loadProfile(base64) {
  const bytes = await inflate(base64);
  let at = bytes.indexOf(0);
  /** @type {Head} */
  const head = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at++)));

  function next() {
    let value = 0;
    for (let unit = 1; ; unit *= 128) {
      const byte = bytes[at++];
      value += (byte & 127) * unit;
      if (!(byte & 128)) return value;
    }
  }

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
  return { ...head, starts, frames, depth, weights };
}
