// Where some functions are in a tree, also where their frames are too narrow to see.

/** @typedef {import("./tree.js").TreeNode} TreeNode */

export class Lights {
  /**
   * @param {import("./tree.js").Tree} tree
   * @param {Uint8Array} lit By function.
   */
  constructor(tree, lit) {
    this.tree = tree;
    this.lit = lit;
    const { starts, frames, stackCount } = tree.profile, { ends, inverted } = tree;
    /** By stack: the depth of the last of its frames that is lit, or 0. */
    this.deepest = new Uint32Array(stackCount);
    for (const stack of tree.selection.stacks) {
      const first = starts[stack] + tree.selection.skip, end = ends[stack];
      let depth = end - first;
      while (depth > 0 && !lit[frames[inverted ? end - depth : first + depth - 1]]) depth--;
      this.deepest[stack] = depth;
    }
  }

  /**
   * Whether it is lit, or leads to a frame that is.
   * @param {TreeNode} node
   */
  reach(node) {
    const { order, selection } = this.tree, weights = selection[selection.side];
    for (let place = node.start; place < node.end; place++) {
      if (this.deepest[order[place]] >= Math.max(node.depth, 1) && weights[order[place]]) return true;
    }
    return false;
  }

  /**
   * The lit frame that comes after one, or before it, from the widest to the narrowest and round again.
   * @param {TreeNode} from
   * @param {boolean} backwards
   */
  next(from, backwards) {
    if (!this.reach(this.tree.root)) return null;
    let node = from;
    do node = backwards ? this.stepBack(node) : this.stepOn(node);
    while (!this.lit[node.index]);
    return node;
  }

  /** @param {TreeNode} node */
  stepOn(node) {
    let next = this.tree.children(node).find((child) => this.reach(child));
    for (let at = node; !next && at.parent; at = at.parent) {
      const siblings = this.tree.children(at.parent);
      next = siblings.slice(siblings.indexOf(at) + 1).find((child) => this.reach(child));
    }
    return next || this.tree.root;
  }

  /** @param {TreeNode} node */
  stepBack(node) {
    /** @param {TreeNode[]} nodes */
    const lastOf = (nodes) => [...nodes].reverse().find((each) => this.reach(each));
    const siblings = node.parent ? this.tree.children(node.parent) : [];
    let last = node.parent ? lastOf(siblings.slice(0, siblings.indexOf(node))) : node;
    if (!last) return node.parent || node;
    for (let deeper; (deeper = lastOf(this.tree.children(last)));) last = deeper;
    return last;
  }
}
