// The little that the views need of the document. Names only ever reach it as text.
import { briefName, shareText, splitName } from "./words.js";

const LEAST_DRAG = 3;
const NARROWEST_LETTER = 2;
/** A longer name loses its template arguments in a row. */
const LONGEST_PLAIN_NAME = 60;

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

/**
 * @param {number} part
 * @param {number} whole
 */
export function shareCell(part, whole) {
  const cell = element("td", { className: "number share" }, shareText(part, whole));
  cell.style.setProperty("--share", shareText(part, whole));
  return cell;
}

/**
 * A function's name, whose scopes give way first where it does not fit.
 * @param {string} name
 * @param {(Node | string)[]} more
 */
export function nameElement(name, ...more) {
  const [scopes, last] = splitName(name.length > LONGEST_PLAIN_NAME ? briefName(name) : name);
  return element("span", { className: "scoped", title: name },
    element("span", { className: "scopes" }, scopes), element("span", { className: "name" }, last, ...more));
}

/**
 * As much of its start as fits.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} whole
 * @param {number} room
 */
export function fitText(pen, whole, room) {
  if (room <= 0) return "";
  const letters = [...whole.slice(0, Math.ceil(room / NARROWEST_LETTER))];
  let text = letters.join("");
  for (let keep = letters.length, width; (width = pen.measureText(text).width) > room;) {
    keep = Math.min(keep - 1, Math.floor(keep * room / width));
    if (keep < 2) return "";
    text = `${letters.slice(0, keep).join("")}…`;
  }
  return text;
}

/**
 * Returns whether the key is an arrow that moves through the list.
 * @param {NodeListOf<Element>} list
 * @param {string} key
 */
export function moveFocus(list, key) {
  if (key !== "ArrowUp" && key !== "ArrowDown") return false;
  const all = /** @type {HTMLElement[]} */ ([...list]), at = all.findIndex((each) => each === document.activeElement);
  all[at + (key === "ArrowUp" ? -1 : 1)]?.focus();
  return true;
}

/**
 * Tells the left and the right end of each drag as it goes on, and when it is done. A click has no ends.
 * @param {HTMLElement} target
 * @param {(ends: number[], done: boolean, event: MouseEvent) => void} tell
 */
export function onDrag(target, tell) {
  /** @type {number | null} */
  let anchor = null;
  /** @param {PointerEvent} event */
  const drag = (event) => {
    if (anchor === null) return;
    const ends = [anchor, event.offsetX].sort((a, b) => a - b);
    if (event.type === "pointerup") anchor = null;
    tell(ends[1] - ends[0] < LEAST_DRAG ? [] : ends, anchor === null, event);
  };
  target.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    anchor = event.offsetX;
    target.setPointerCapture(event.pointerId);
  });
  target.addEventListener("pointermove", drag);
  target.addEventListener("pointerup", drag);
  target.addEventListener("pointercancel", () => { anchor = null; });
}
