// The list from which a program, the threads of one name, or one thread is picked.
import { byId, element, moveFocus } from "./dom.js";
import { countText, shareText } from "./words.js";

/** @typedef {import("./profile.js").Thread & {share: number}} WeighedThread */
/** @typedef {{choice: string, label: string, share: number, count: number, parts: () => Entry[]}} Entry */

const MOST_ENTRIES = 200;

/**
 * Heaviest first.
 * @param {WeighedThread[]} threads
 * @param {"program" | "name"} key
 * @returns {Entry[]}
 */
function groupThreads(threads, key) {
  /** @type {Map<string, WeighedThread[]>} */
  const groups = new Map();
  for (const thread of threads) {
    if (!groups.has(thread[key])) groups.set(thread[key], []);
    groups.get(thread[key])?.push(thread);
  }
  return [...groups].map(([label, members]) => members.length === 1 ? threadEntry(members[0]) : {
    label,
    choice: `${key === "name" ? "all" : key}/${label}`,
    share: members.reduce((sum, { share }) => sum + share, 0),
    count: members.length,
    parts: () => members.some(({ name }) => name !== members[0].name) ? groupThreads(members, "name")
      : members.map(threadEntry),
  }).sort((a, b) => b.share - a.share);
}

/**
 * @param {WeighedThread} thread
 * @returns {Entry}
 */
function threadEntry({ name, tid, share }) {
  return { choice: `${tid}/${name}`, label: tid ? `${name} (${tid})` : name, share, count: 1, parts: () => [] };
}

/** @param {string} choice As in the state. */
export function threadChoiceText(choice) {
  const kind = choice.slice(0, choice.indexOf("/")), name = choice.slice(kind.length + 1);
  return !choice ? "All threads" : Number(kind) ? `${name} (${kind})` : name;
}

export class ThreadList {
  /**
   * @param {import("./profile.js").Profile} profile
   * @param {(changes: Partial<import("./state.js").State>) => void} change
   */
  constructor(profile, change) {
    this.profile = profile;
    this.change = change;
    this.dialog = /** @type {HTMLDialogElement} */ (byId("threads"));
    this.filter = /** @type {HTMLInputElement} */ (byId("thread-filter"));
    /** @type {WeighedThread[]} Heaviest first. */
    this.threads = [];
    this.filter.oninput = () => this.list();
    this.dialog.onclick = ({ target }) => target === this.dialog && this.dialog.close();
    this.dialog.onkeydown = (event) => {
      if (this.press(event.key, /** @type {HTMLElement} */ (event.target))) event.preventDefault();
    };
  }

  /** @param {import("./selection.js").View} view */
  open(view) {
    const { threads, events, weights, weightCount } = this.profile, sums = new Float64Array(threads.length);
    for (let i = 0; i < weightCount; i++) {
      const event = weights.event[i];
      if (view.events[event] && !events[event].baseline) sums[weights.thread[i]] += weights.period[i];
    }
    const whole = sums.reduce((sum, value) => sum + value, 0) || 1;
    this.threads = threads.map((thread, index) => ({ ...thread, share: sums[index] / whole }))
      .sort((a, b) => b.share - a.share);
    this.filter.value = "";
    this.list();
    const { left, bottom } = byId("thread").getBoundingClientRect();
    this.dialog.showModal();
    this.dialog.style.left = `${Math.max(0, Math.min(left, innerWidth - this.dialog.offsetWidth - 8))}px`;
    this.dialog.style.top = `${bottom + 4}px`;
  }

  list() {
    const text = this.filter.value.trim().toLowerCase();
    const found = this.threads.filter(({ name, program, tid, pid }) =>
      `${name}\n${program}`.toLowerCase().includes(text) || text === String(tid) || text === String(pid));
    // An entry picks all that has its name, so a filter that leaves only a part of a program lists the threads.
    const whole = !text || found.every(({ program }) => program.toLowerCase().includes(text));
    const entries = whole ? groupThreads(found, "program")
      : /^\d+$/.test(text) ? found.map(threadEntry) : groupThreads(found, "name");
    const all = { choice: "", label: "All threads", share: 1, count: 1, parts: () => [] };
    const list = this.listOf(text ? entries : [all, ...entries]);
    byId("thread-entries").replaceChildren(found.length ? list : element("p", { className: "muted" }, "None matches."));
    if (entries.length === 1) list.querySelector(".opener")?.dispatchEvent(new Event("click"));
  }

  /** @param {Entry[]} entries */
  listOf(entries) {
    const left = entries.length - MOST_ENTRIES;
    const more = left > 0 ? element("li", { className: "muted" }, `${countText(left)} more; use the filter`) : "";
    return element("ul", {}, ...entries.slice(0, MOST_ENTRIES).map((entry) => this.itemOf(entry)), more);
  }

  /** @param {Entry} entry */
  itemOf({ choice, label, share, count, parts }) {
    const pick = element("button", { className: "pick", value: choice, title: label },
      element("span", { className: "name" }, label),
      element("span", { className: "muted" }, count > 1 ? `×${countText(count)}` : ""),
      element("span", {}, shareText(share, 1)));
    pick.onclick = () => {
      this.dialog.close();
      this.change({ thread: choice });
    };
    const item = element("li", {}, pick);
    if (count < 2) return item;
    const opener = element("button", { className: "opener", title: "Its threads (→)", tabIndex: -1 });
    opener.setAttribute("aria-expanded", "false");
    opener.onclick = () => {
      const inner = item.querySelector("ul");
      opener.setAttribute("aria-expanded", String(!inner));
      if (inner) inner.remove();
      else item.append(this.listOf(parts()));
    };
    item.prepend(opener);
    return item;
  }

  /**
   * Returns whether the key was used.
   * @param {string} key
   * @param {HTMLElement} target
   */
  press(key, target) {
    const typing = target === this.filter, opener = typing ? null : target.previousElementSibling;
    if (typing && key === "Enter") this.dialog.querySelector(".pick")?.dispatchEvent(new Event("click"));
    else if (key === (opener?.getAttribute("aria-expanded") === "true" ? "ArrowLeft" : "ArrowRight") && opener) {
      opener.dispatchEvent(new Event("click"));
    } else return moveFocus(this.dialog.querySelectorAll("input, .pick"), key);
    return true;
  }
}
