// The call tree of a selection. A node is a run of stacks, and is split into its children only when they are wanted,
// so the cost follows what is on the screen.

/**
 * @typedef {object} TreeNode
 * @property {number} index Its function, or -1 at the root.
 * @property {number} depth
 * @property {TreeNode | null} parent
 * @property {TreeNode[] | null} children
 * @property {number} start Where its stacks are in the tree's order.
 * @property {number} end
 * @property {number} value
 * @property {number} waiting
 * @property {number} before
 */

export class Tree {
  /**
   * @param {import("./profile.js").Profile} profile
   * @param {import("./selection.js").Selection} selection
   * @param {boolean} inverted It hangs from the functions that have the Self.
   */
  constructor(profile, selection, inverted) {
    this.profile = profile;
    this.selection = selection;
    this.inverted = inverted;
    this.width = selection.side;
    /** Where the frames of each stack end. */
    this.ends = inverted ? profile.ownEnds : profile.starts.subarray(1);
    this.order = selection.stacks.slice();
    this.sorted = new Uint32Array(this.order.length);
    this.childOfPlace = new Int32Array(this.order.length);
    this.childOfFunction = new Int32Array(profile.functions.length).fill(-1);
    /** @type {TreeNode} */
    this.root = {
      index: -1, depth: 0, parent: null, children: null, start: 0, end: this.order.length,
      value: selection.total,
      waiting: selection.waiting.reduce((sum, value) => sum + value, 0),
      before: selection.totalBefore,
    };
  }

  /**
   * Widest first.
   * @param {TreeNode} node
   */
  children(node) {
    if (!node.children) {
      node.children = this.group(node);
      this.share(node, node.children);
      node.children.sort((a, b) => b[this.width] - a[this.width] || a.index - b.index);
    }
    return node.children;
  }

  /**
   * Makes a child for each function that comes next in the node's stacks. Its `end` counts them.
   * @param {TreeNode} node
   */
  group(node) {
    const { starts, frames } = this.profile, { value, waiting, before, skip } = this.selection;
    const { order, childOfFunction, childOfPlace, inverted, ends } = this;
    /** @type {TreeNode[]} */
    const children = [];
    for (let place = node.start; place < node.end; place++) {
      const stack = order[place], first = starts[stack] + skip, end = ends[stack];
      childOfPlace[place] = -1;
      if (first + node.depth >= end) continue;
      const index = frames[inverted ? end - 1 - node.depth : first + node.depth];
      if (childOfFunction[index] < 0) {
        childOfFunction[index] = children.length;
        children.push({
          index, depth: node.depth + 1, parent: node, children: null, start: 0, end: 0, value: 0, waiting: 0, before: 0,
        });
      }
      const child = children[childOfPlace[place] = childOfFunction[index]];
      child.end++;
      child.value += value[stack];
      child.waiting += waiting[stack];
      child.before += before[stack];
    }
    for (const child of children) childOfFunction[child.index] = -1;
    return children;
  }

  /**
   * Gives each child a run of the node's stacks, by a counting sort. Those that end at the node come last.
   * @param {TreeNode} node
   * @param {TreeNode[]} children
   */
  share(node, children) {
    const { order, sorted, childOfPlace } = this;
    let end = node.start;
    for (const child of children) {
      child.start = end;
      end += child.end;
      child.end = child.start;
    }
    for (let place = node.start; place < node.end; place++) {
      sorted[childOfPlace[place] < 0 ? end++ : children[childOfPlace[place]].end++] = order[place];
    }
    order.set(sorted.subarray(node.start, node.end), node.start);
  }

  /**
   * The node at the end of a path, or as far along it as the tree goes.
   * @param {number[]} path
   */
  follow(path) {
    let node = this.root;
    for (const index of path) {
      const child = this.children(node).find((each) => each.index === index && each[this.width] > 0);
      if (!child) break;
      node = child;
    }
    return node;
  }
}

/** @param {TreeNode} node */
export function pathTo(node) {
  const path = [];
  for (let at = node; at.parent; at = at.parent) path.push(at.index);
  return path.reverse();
}
