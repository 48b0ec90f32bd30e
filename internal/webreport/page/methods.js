// The sortable table of methods.
import { element, find, percent, signedPercent, whole } from "page/dom.js";

/** @typedef {ReturnType<import("page/model.js").Model["methods"]>[number]} Method */
/** @typedef {{title: string, key: (method: Method) => number | string, cell: (method: Method) => Node | string}} Column */

const PAGE = 100;

export class Methods {
  /** @param {import("page/model.js").Model} model @param {(id: number) => void} open */
  constructor(model, open) {
    this.model = model;
    this.open = open;
    /** @type {Method[]} */
    this.methods = [];
    /** @type {boolean[] | null} */
    this.matches = null;
    this.compilations = new Int32Array(model.data.functions.length);
    for (const code of model.data.compilations) if (code.function >= 0) this.compilations[code.function]++;
    /** @type {Column[]} */
    this.columns = [...(model.data.verdict ? this.changeColumns() : this.costColumns()), { title: "Method", key: (m) => m.name, cell: (m) => m.name }];
    this.sorted = this.columns[0];
    this.descending = true;
    this.shown = PAGE;
    this.more = find("#more", HTMLButtonElement);
    this.more.onclick = () => {
      this.shown *= 4;
      this.draw();
    };
  }

  /** @param {string} title @param {(method: Method) => number} key @param {(value: number) => string} format @returns {Column} */
  column(title, key, format) {
    return { title, key, cell: (method) => format(key(method)) };
  }

  costColumns() {
    /** @param {number} weight */
    const share = (weight) => percent(weight, this.model.total.weight[0]);
    return [
      this.column("Self", (m) => m.self.weight, share),
      this.column("Samples", (m) => m.self.count, whole),
      this.column("Total", (m) => m.total.weight, share),
      this.column("Samples", (m) => m.total.count, whole),
      this.column("Compiled", (m) => this.compilations[m.id], (n) => (n ? `${n}×` : "")),
      /** @type {Column} */ ({ title: "Tiers", key: (m) => (m.self.count ? m.tiers.indexOf(Math.max(...m.tiers)) : -1), cell: (m) => this.tierMix(m) }),
    ];
  }

  /** In a comparison every share is of the base's whole cost. */
  changeColumns() {
    /** @param {number} weight */
    const share = (weight) => percent(weight, this.model.total.base[0]);
    /** @param {number} weight */
    const change = (weight) => signedPercent(weight, this.model.total.base[0]);
    return [
      this.column("Self change", (m) => m.self.weight - m.self.base, change),
      this.column("Base", (m) => m.self.base, share),
      this.column("New", (m) => m.self.weight, share),
      this.column("Total change", (m) => m.total.weight - m.total.base, change),
      this.column("Base", (m) => m.total.base, share),
      this.column("New", (m) => m.total.weight, share),
      this.column("Samples", (m) => m.total.count, whole),
    ];
  }

  /** @param {Method} method */
  tierMix({ tiers }) {
    const mix = element("div", "mix");
    this.model.data.tiers.forEach((name, tier) => {
      if (!tiers[tier]) return;
      const part = mix.appendChild(element("span", ""));
      part.title = `${name}: ${whole(tiers[tier])} samples`;
      Object.assign(part.style, { flex: `${tiers[tier]}`, background: `var(--${name})` });
    });
    return mix;
  }

  update() {
    this.methods = this.model.methods();
    this.draw();
  }

  /** @param {Column} column */
  heading(column) {
    const button = element("button", "", column.title);
    button.onclick = () => {
      this.descending = column === this.sorted ? !this.descending : column.title !== "Method";
      this.sorted = column;
      this.draw();
    };
    const heading = element("th", column.title === "Method" ? "name" : "", button);
    if (column === this.sorted) heading.ariaSort = this.descending ? "descending" : "ascending";
    return heading;
  }

  /** @param {Method} method */
  row(method) {
    const row = element("tr", "", ...this.columns.map((column) => element("td", column.title === "Method" ? "name" : "", column.cell(method))));
    Object.assign(row, { tabIndex: 0, title: method.name, onclick: () => this.open(method.id) });
    row.onkeyup = (event) => event.key === "Enter" && row.click();
    return row;
  }

  draw() {
    const { key } = this.sorted;
    const sign = this.descending ? -1 : 1;
    const methods = this.methods.filter((m) => this.matches?.[m.id] ?? true).sort((a, b) => sign * (+(key(a) > key(b)) - +(key(a) < key(b))));
    find("#methods thead", HTMLElement).replaceChildren(element("tr", "", ...this.columns.map((column) => this.heading(column))));
    find("#methods tbody", HTMLElement).replaceChildren(...methods.slice(0, this.shown).map((method) => this.row(method)));
    this.more.hidden = methods.length <= this.shown;
    this.more.textContent = `Show more of ${whole(methods.length)}`;
  }
}
