// The table of functions, and the callers and callees of the chosen one.
import { byId, element, moveFocus, nameElement, shareCell } from "./dom.js";
import { sumNeighbours } from "./sums.js";
import { amountText, changeText, countText } from "./words.js";

/** @typedef {import("./sums.js").FunctionSums} FunctionSums */

const ROWS_AT_ONCE = 100;
const MOST_NEIGHBOURS = 500;

/** The key to sort by, the heading, and the classes. */
const COLUMNS = [
  ["selfChange", "Self change", "number change of-self"],
  ["totalChange", "Total change", "number change"],
  ["self", "Self", "number of-self"],
  ["self", "", "number amount"],
  ["total", "Total", "number"],
  ["total", "", "number amount"],
  ["name", "Function", ""],
  ["file", "File", "file"],
];

/**
 * As in `diff`, a star marks a change that sampling noise does not explain.
 * @param {import("./sums.js").Change} change
 * @param {import("./words.js").Unit} unit
 */
function changeCell({ amount, isReal }, unit) {
  const className = `number change ${!isReal ? "muted" : amount > 0 ? "more" : "less"}`;
  return element("td", { className }, changeText(amount, unit) + (isReal ? "*" : ""));
}

export class FunctionTable {
  /**
   * @param {import("./profile.js").Profile} profile
   * @param {(changes: Partial<import("./state.js").State>) => void} change
   */
  constructor(profile, change) {
    this.profile = profile;
    this.change = change;
    this.hasFiles = profile.functions.some((func) => func.file);
    const columns = COLUMNS.filter(([key]) => profile.compared || !key.endsWith("Change"))
      .filter(([key]) => this.hasFiles || key !== "file");
    /** @type {import("./selection.js").Selection | null} */
    this.selection = null;
    /** @type {FunctionSums[]} */
    this.sums = [];
    /** @type {FunctionSums[]} Those that the search leaves, in order. */
    this.listed = [];
    this.sort = "";
    this.chosen = -1;

    byId("function-heads").append(element("tr", {}, ...columns.map(([key, heading, className]) => {
      const onclick = () => change({ sort: this.sort === key ? `-${key}` : key });
      return element("th", { className }, heading && element("button", { value: key, onclick }, heading));
    })));
    byId("functions").classList.toggle("compared", profile.compared);
    byId("to-source").onclick = () => this.openSource();
    byId("more").onclick = () => this.addRows(10 * ROWS_AT_ONCE);
  }

  /**
   * @param {import("./selection.js").Selection} selection
   * @param {FunctionSums[]} sums
   * @param {Uint8Array | null} matches
   * @param {string} sort
   */
  list(selection, sums, matches, sort) {
    this.sums = sums;
    this.selection = selection;
    this.sort = sort;
    const turned = sort.startsWith("-"), key = sort.slice(Number(turned)), order = this.orderBy(key);
    this.listed = this.sums.filter(({ index }) => !matches || matches[index]);
    this.listed.sort((a, b) => (turned ? order(b, a) : order(a, b)) || b.total - a.total || a.index - b.index);
    for (const head of byId("function-heads").querySelectorAll("button")) {
      const direction = (key === "name" || key === "file") === turned ? "descending" : "ascending";
      const cell = /** @type {HTMLElement} */ (head.parentElement);
      cell.setAttribute("aria-sort", head.value === key ? direction : "none");
    }
    byId("function-rows").replaceChildren();
    byId("functions").scrollTop = 0;
    this.addRows(ROWS_AT_ONCE);
  }

  /**
   * Names rise, and numbers fall by their size. The changes of Total have the order of `diff --children`.
   * @param {string} key
   * @returns {(a: FunctionSums, b: FunctionSums) => number}
   */
  orderBy(key) {
    const { functions } = this.profile, { compare } = new Intl.Collator("en");
    if (key === "name" || key === "file") return (a, b) => compare(functions[a.index][key], functions[b.index][key]);
    if (key !== "selfChange" && key !== "totalChange") {
      return key === "total" ? (a, b) => b.total - a.total : (a, b) => b.self - a.self;
    }
    return ({ [key]: a }, { [key]: b }) => key === "totalChange" && b.evidence - a.evidence ||
      Math.abs(b.amount) - Math.abs(a.amount) || b.before - a.before;
  }

  /**
   * @param {number} index
   * @param {HTMLElement[]} cells Those before the name.
   */
  row(index, cells) {
    const { name, inlined } = this.profile.functions[index];
    const note = inlined ? element("span", { className: "muted" }, " (inlined)") : "";
    const nameCell = element("td", { className: inlined ? "inlined" : "" }, nameElement(name, note));
    const onclick = () => this.change({ chosen: [index] }), ondblclick = () => this.openSource();
    return element("tr", { onclick, ondblclick }, ...cells, nameCell);
  }

  openSource() {
    if (!byId("to-source").hidden && this.chosen >= 0) this.change({ show: "source", chosen: [this.chosen] });
  }

  /** @param {number} count */
  addRows(count) {
    if (!this.selection) return;
    const { whole, view: { unit }, compared } = this.selection, body = byId("function-rows");
    for (const sums of this.listed.slice(body.children.length, body.children.length + count)) {
      const changes = (compared ? [sums.selfChange, sums.totalChange] : []).map((change) => changeCell(change, unit));
      const shares = [sums.self, sums.total].flatMap((value) => [
        shareCell(value, whole),
        element("td", { className: "number amount muted" }, amountText(value, unit)),
      ]);
      for (const cells of [changes, shares]) cells[0]?.classList.add("of-self");
      const row = body.appendChild(this.row(sums.index, [...changes, ...shares]));
      const func = this.profile.functions[sums.index], file = func.kind === "mark" ? "" : func.file;
      if (this.hasFiles) row.append(element("td", { className: "file", title: file }, file));
    }
    const left = this.listed.length - body.children.length;
    Object.assign(byId("more"), { hidden: !left, textContent: `Show more (${countText(left)} left)` });
  }

  /**
   * @param {number[]} wanted A function, or nothing for the first row that is a real one.
   * @param {Map<number, unknown>} [preferred] Such a row is one of these, if it can be.
   */
  choose([wanted], preferred) {
    if (!this.selection) return;
    const { whole } = this.selection, { functions } = this.profile;
    const sums = this.sums.find(({ index }) => index === wanted) ||
      this.listed.find(({ index }) => preferred?.has(index)) ||
      this.listed.find(({ index }) => !functions[index].name.startsWith("[")) || this.listed[0];
    this.chosen = sums ? sums.index : -1;
    [...byId("function-rows").children].forEach((row, place) => {
      row.setAttribute("aria-selected", String(this.listed[place] === sums));
    });
    byId("chosen").textContent = byId("chosen").title = sums ? functions[sums.index].name : "No function";
    for (const [id, neighbours] of Object.entries(sumNeighbours(this.profile, this.selection, this.chosen))) {
      const rows = neighbours.slice(0, MOST_NEIGHBOURS)
        .map((each) => this.row(each.index, [shareCell(each.total, whole)]));
      rows.forEach((row, place) => { row.tabIndex = place ? -1 : 0; });
      byId(id).replaceChildren(...rows);
    }
  }

  /**
   * @param {string} key
   * @param {HTMLElement} row Of a caller or a callee.
   */
  pressAtNeighbour(key, row) {
    if (key !== "Enter") return moveFocus(byId("neighbours").querySelectorAll("tr"), key);
    const list = row.parentElement;
    row.click();
    (list?.querySelector("tr") || byId("neighbours").querySelector("tr") || byId("functions")).focus();
    return true;
  }

  /**
   * Returns whether the key is one of the table's.
   * @param {string} key
   * @param {HTMLElement} target
   */
  press(key, target) {
    if (target.matches("#neighbours tr")) return this.pressAtNeighbour(key, target);
    if (key === "Enter") this.openSource();
    if (key !== "ArrowUp" && key !== "ArrowDown") return key === "Enter";
    const rows = byId("function-rows").children;
    const at = this.listed.slice(0, rows.length).findIndex(({ index }) => index === this.chosen);
    const place = Math.max(0, at + (key === "ArrowUp" ? -1 : 1));
    if (place === rows.length) this.addRows(ROWS_AT_ONCE);
    if (place < rows.length) {
      this.change({ chosen: [this.listed[place].index] });
      rows[place].scrollIntoView({ block: "nearest" });
    }
    return true;
  }
}
