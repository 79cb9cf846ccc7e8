// The little that the views need of the document. Names only ever reach it as text.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * Clears a canvas, gives it a pixel for each of the screen's, and returns a pen that works in the page's units.
 * @param {HTMLElement} canvas
 */
export function freshPen(canvas) {
  const surface = /** @type {HTMLCanvasElement} */ (canvas);
  surface.width = Math.round(canvas.clientWidth * devicePixelRatio);
  surface.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (surface.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  return pen;
}

/**
 * Shows lines beside the pointer, or hides them if there are none.
 * @param {MouseEvent} event
 * @param {string[]} lines
 */
export function showTip({ clientX, clientY }, lines) {
  const GAP = 14, tip = byId("tip");
  tip.hidden = !lines.length;
  tip.replaceChildren(...lines.map((line) => element("div", {}, line)));
  const below = clientY + GAP + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(0, Math.min(clientX + GAP, innerWidth - tip.offsetWidth - GAP))}px`;
  tip.style.top = `${Math.max(0, below ? clientY + GAP : clientY - GAP - tip.offsetHeight)}px`;
}
