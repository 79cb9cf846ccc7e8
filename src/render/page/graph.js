// The flame graph, and the inverted one, which hangs from its leaves. Only the rows in sight are drawn.
import { evidenceOf, isBeyondChance } from "./chance.js";
import { showStatus } from "./controls.js";
import { byId, fitText, freshPen, nameElement, showTip } from "./dom.js";
import { changeColour, themeColour, tintColour, tintOf } from "./palette.js";
import { pathTo } from "./tree.js";
import { briefName, describeNode, splitName } from "./words.js";

/** @typedef {import("./tree.js").Tree} Tree */
/** @typedef {import("./tree.js").TreeNode} TreeNode */
/** @typedef {{node: TreeNode, x: number, width: number, narrowX: number, narrowWidth: number, sparks: number[]}} Box */

/**
 * @typedef {object} Scene
 * @property {Tree} tree
 * @property {TreeNode} zoomed
 * @property {import("./lights.js").Lights | null} lights
 * @property {boolean} searched The lights are a search's, and not the chosen function's.
 * @property {number} rowCount Of the table, which decides how much evidence a change needs.
 */

const ROW = 19;
const BAND = 3;
const NARROWEST = 1;
const SPARK = 3;
const FONT = "12px system-ui, sans-serif";

/**
 * The boxes of each row, from the left. A box's children that are too narrow to see are one stretch after the others,
 * with a spark wherever one leads to a lit frame.
 * @param {Scene} scene
 * @param {number} fullWidth
 */
function layOut({ tree, zoomed, lights }, fullWidth) {
  /** @type {Box[][]} */
  const rows = [];
  for (let node = /** @type {TreeNode | null} */ (zoomed); node; node = node.parent) {
    rows[node.depth] = [{ node, x: 0, width: fullWidth, narrowX: 0, narrowWidth: 0, sparks: [] }];
  }
  const scale = fullWidth / zoomed[tree.width];
  for (let depth = zoomed.depth; rows[depth].length; depth++) {
    rows.push([]);
    for (const box of rows[depth]) {
      box.narrowX = box.x;
      for (const node of tree.children(box.node)) {
        const width = node[tree.width] * scale;
        if (width >= NARROWEST) {
          rows[depth + 1].push({ node, x: box.narrowX, width, narrowX: 0, narrowWidth: 0, sparks: [] });
          box.narrowX += width;
        } else {
          const x = box.narrowX + box.narrowWidth, isApart = !(x - box.sparks[box.sparks.length - 1] < SPARK);
          if (isApart && lights?.reach(node)) box.sparks.push(x);
          box.narrowWidth += width;
        }
      }
    }
  }
  return rows;
}

/**
 * A name loses its template arguments, then its scopes, and only then its end.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} name
 * @param {number} room
 */
function fitName(pen, name, room) {
  if (fitText(pen, name, room) === name) return name;
  const brief = briefName(name), [scopes, last] = splitName(brief);
  if (!scopes || fitText(pen, brief, room) === brief) return fitText(pen, brief, room);
  const start = fitText(pen, scopes, room - pen.measureText(last).width);
  return start ? start + last : fitText(pen, last.slice(2), room);
}

export class Graph {
  /** @param {(changes: Partial<import("./state.js").State>) => void} change */
  constructor(change) {
    this.change = change;
    this.frame = byId("graph");
    this.canvas = byId("graph-canvas");
    /** @type {Scene | null} */
    this.scene = null;
    /** @type {Box[][]} */
    this.rows = [];
    /** @type {TreeNode | null} Where the keys are. */
    this.cursor = null;
    /** How far the root's edge is scrolled out of sight. */
    this.offset = 0;

    this.frame.addEventListener("scroll", () => {
      this.offset = this.turn(this.frame.scrollTop);
      this.draw();
    });
    this.canvas.addEventListener("mousemove", (event) => {
      const box = this.boxAt(event);
      this.canvas.style.cursor = box ? "pointer" : "";
      showTip(event, box ? this.describe(box.node) : []);
    });
    byId("previous-match").onclick = () => this.step(true);
    byId("next-match").onclick = () => this.step(false);
    this.canvas.addEventListener("mouseleave", (event) => showTip(event, []));
    this.canvas.addEventListener("click", (event) => {
      const box = this.boxAt(event);
      showTip(event, []);
      if (box) this.zoomTo(box.node);
    });
  }

  /** @param {Scene} scene */
  show(scene) {
    const { tree, zoomed } = scene, moved = this.scene?.zoomed !== zoomed;
    this.scene = scene;
    const name = zoomed.parent ? tree.profile.functions[zoomed.index].name : "";
    Object.assign(byId("unzoom"), { hidden: !name, title: `Zoom out of ${name} (0)` });
    byId("unzoom").replaceChildren(nameElement(name));
    const fullHeight = (tree.profile.depth + 1 - tree.selection.skip) * ROW;
    this.frame.style.height = `${fullHeight}px`;
    // The scroll bar must not come and go, since the width decides which rows there are.
    this.frame.style.overflowY = fullHeight > this.frame.clientHeight + 1 ? "scroll" : "hidden";
    this.canvas.style.height = `${this.frame.clientHeight}px`;
    this.rows = layOut(scene, this.frame.clientWidth);
    const height = Math.max(Math.min(this.rows.length * ROW, fullHeight), this.frame.clientHeight);
    byId("graph-extent").style.height = `${height}px`;
    if (moved) {
      this.offset = Math.max(0, zoomed.depth - 4) * ROW;
      this.cursor = zoomed.parent ? zoomed : null;
    }
    this.scroll();
  }

  /**
   * Turns a distance from the root's edge into one from the top, or back.
   * @param {number} distance
   */
  turn(distance) {
    const inverted = this.scene && this.scene.tree.inverted;
    return inverted ? distance : this.frame.scrollHeight - this.frame.clientHeight - distance;
  }

  scroll() {
    this.offset = Math.max(0, Math.min(this.offset, this.frame.scrollHeight - this.frame.clientHeight));
    this.frame.scrollTop = this.turn(this.offset);
    this.draw();
    const hint = "Click a frame to zoom, or use the arrows. Press ? for the keys.";
    showStatus(this.cursor ? this.describe(this.cursor) : [hint]);
  }

  /** @param {TreeNode} node */
  describe(node) {
    return this.scene ? describeNode(this.scene.tree, node, this.isNoise(node)) : [];
  }

  /** @param {TreeNode} node */
  isNoise({ value, before }) {
    return !this.scene || !isBeyondChance(evidenceOf(this.scene.tree.selection, value, before), this.scene.rowCount);
  }

  /**
   * Zooms to the next lit frame.
   * @param {boolean} backwards
   */
  step(backwards) {
    if (this.frame.hidden) this.change({ show: "flame" });
    const next = this.scene?.lights?.next(this.scene.zoomed, backwards);
    if (next) this.zoomTo(next);
  }

  /** @param {TreeNode} node */
  zoomTo(node) {
    this.change({ zoom: pathTo(node), chosen: node.parent ? [node.index] : [] });
  }

  /** @param {MouseEvent} event */
  boxAt({ offsetX, offsetY }) {
    const fromRoot = this.scene && this.scene.tree.inverted ? offsetY : this.canvas.clientHeight - offsetY;
    const row = this.rows[Math.floor((fromRoot + this.offset) / ROW)] || [];
    return row.find((box) => offsetX >= box.x && offsetX < box.x + box.width);
  }

  /**
   * Returns whether the key is one of the graph's.
   * @param {string} key
   */
  press(key) {
    if (!this.scene) return false;
    const { tree, zoomed } = this.scene, node = this.cursor || zoomed;
    if (key === "Enter" || key === "Backspace") {
      this.zoomTo(key === "Enter" ? node : zoomed.parent || zoomed);
      return true;
    }
    if (!key.startsWith("Arrow")) return false;
    const row = this.rows[node.depth] || [], at = row.findIndex((box) => box.node === node);
    const sideways = key === "ArrowLeft" || key === "ArrowRight", outwards = (key === "ArrowDown") === tree.inverted;
    const next = sideways ? row[at + (key === "ArrowLeft" ? -1 : 1)]
      : outwards ? (this.rows[node.depth + 1] || []).find((box) => box.node.parent === node)
        : { node: node.parent || node };
    this.cursor = next ? next.node : node;
    const near = this.cursor.depth * ROW;
    this.offset = Math.min(near, Math.max(this.offset, near + ROW - this.canvas.clientHeight));
    this.scroll();
    if (this.cursor.parent) this.change({ chosen: [this.cursor.index] });
    return true;
  }

  draw() {
    if (!this.scene) return;
    const { tree, zoomed, lights, searched } = this.scene;
    const pen = freshPen(this.canvas), height = this.canvas.clientHeight;
    const rightmost = this.canvas.clientWidth - SPARK;
    const ink = themeColour("ink"), line = themeColour("line"), light = themeColour("match");
    /** @param {number} depth */
    const topOf = (depth) => tree.inverted ? depth * ROW - this.offset : height - (depth + 1) * ROW + this.offset;
    const last = Math.min(Math.floor((this.offset + height) / ROW), this.rows.length - 1);
    for (let depth = Math.max(0, Math.floor(this.offset / ROW) - 1); depth <= last; depth++) {
      for (const box of this.rows[depth]) {
        const isLit = Boolean(lights?.lit[box.node.index]), matched = isLit && searched;
        pen.globalAlpha = !matched && (searched || depth < zoomed.depth) ? 0.55 : 1;
        this.fillBox(pen, tree, box, topOf(depth), matched);
        pen.globalAlpha = 1;
        pen.fillStyle = line;
        if (box.narrowWidth > 0.3) pen.fillRect(box.narrowX, topOf(depth + 1), box.narrowWidth, ROW - 1);
        pen.strokeStyle = light;
        pen.lineWidth = 2;
        if (isLit && !searched) pen.strokeRect(box.x + 1, topOf(depth) + 1, Math.max(box.width - 3, 0), ROW - 3);
        pen.lineWidth = 1;
        pen.fillStyle = pen.strokeStyle = ink;
        if (box.width > 26) this.labelBox(pen, tree, box, topOf(depth));
        if (box.node === this.cursor) pen.strokeRect(box.x + 0.5, topOf(depth) + 0.5, box.width - 2, ROW - 2);
      }
      pen.fillStyle = light;
      for (const { sparks } of this.rows[depth - 1] || []) {
        for (const x of sparks) pen.fillRect(Math.floor(Math.min(x, rightmost)), topOf(depth), SPARK - 1, ROW - 1);
      }
    }
  }

  /**
   * A frame that both ran and waited has the colour of the larger part, and a band as long as the other.
   * @param {CanvasRenderingContext2D} pen
   * @param {Tree} tree
   * @param {Box} box
   * @param {number} top
   * @param {boolean} matched
   */
  fillBox(pen, { profile }, { node, x, width }, top, matched) {
    /** @type {import("./profile.js").Func} */
    const func = profile.functions[node.index] || { name: "", file: "", kind: "thread", inlined: false };
    const shown = width > 4 ? width - 1 : width * 0.85;
    const waited = matched || profile.compared || func.kind === "thread" ? 0 : node.waiting / node.value;
    if (matched) pen.fillStyle = tintColour("match");
    else if (profile.compared) pen.fillStyle = changeColour(this.isNoise(node) ? node.before : node.value, node.before);
    else pen.fillStyle = tintColour(tintOf(func, waited > 0.5), func.name);
    pen.fillRect(x, top, shown, ROW - 1);
    if (!waited) return;
    pen.fillStyle = tintColour(tintOf(func, waited <= 0.5), func.name);
    pen.fillRect(x, top + ROW - 1 - BAND, shown * Math.min(waited, 1 - waited), BAND);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Tree} tree
   * @param {Box} box
   * @param {number} top
   */
  labelBox(pen, { profile }, { node, x, width }, top) {
    const { name, inlined } = profile.functions[node.index] || { name: "all", inlined: false };
    pen.font = inlined ? `italic ${FONT}` : FONT;
    pen.fillText(fitName(pen, name, width - 7), x + 4, top + ROW / 2);
  }
}
