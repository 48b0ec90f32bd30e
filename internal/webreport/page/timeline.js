// Draws samples by tier, compilations and the size of the code cache over time.
import { colour, find, seconds, whole } from "page/dom.js";

export class Timeline {
  /**
   * @param {import("page/model.js").Model} model
   * @param {NonNullable<Data["timeline"]>} axis
   * @param {() => void} changed is called when the model's span is
   */
  constructor(model, axis, changed) {
    this.model = model;
    this.axis = axis;
    this.changed = changed;
    this.times = Array.from({ length: axis.buckets }, (_, i) => axis.from + (i + 0.5) * axis.step);
    /** @type {import("uplot")[]} */
    this.charts = [];
    this.button = find("#span", HTMLButtonElement);
    this.button.onclick = () => this.select(0, Infinity);
    find("#timeline", HTMLElement).hidden = false;
  }

  /** @param {number} time */
  bucket(time) {
    return Math.floor((time - this.axis.from) / this.axis.step);
  }

  /** @param {number} first @param {number} end */
  select(first, end) {
    this.model.span = [first, end];
    this.showSelection();
    this.changed();
  }

  showSelection() {
    const [from, to] = this.model.span.map((bucket) => this.axis.from + bucket * this.axis.step);
    this.button.hidden = to === Infinity;
    this.button.textContent = `${seconds(from)} to ${seconds(to)} ✕`;
    for (const chart of this.charts) {
      const left = chart.valToPos(from, "x");
      chart.setSelect({ left, width: this.button.hidden ? 0 : chart.valToPos(to, "x") - left, top: 0, height: chart.over.clientHeight }, false);
    }
  }

  update() {
    const compiled = this.model.data.tiers.map(() => this.times.map(() => 0));
    const growth = this.times.map(() => 0);
    for (const code of this.model.data.compilations) {
      const loaded = this.bucket(code.loaded);
      if (loaded >= growth.length) continue;
      if (loaded >= 0) compiled[code.tier][loaded]++;
      growth[Math.max(0, loaded)] += code.size;
      if (code.unloaded && this.bucket(code.unloaded) < growth.length) growth[Math.max(0, this.bucket(code.unloaded))] -= code.size;
    }
    let size = 0;
    const megabytes = growth.map((bytes) => (size += bytes) / 2 ** 20);

    for (const chart of this.charts) chart.destroy();
    this.charts = [this.chart("#samples-chart", "samples", this.model.tiersOverTime(), null), this.chart("#code-chart", "compilations", compiled, megabytes)];
    queueMicrotask(() => this.showSelection()); // uPlot sets its scales in a microtask.
  }

  /** @param {string} selector @param {string} label @param {number[][]} byTier @param {number[] | null} megabytes */
  chart(selector, label, byTier, megabytes) {
    /** @type {import("uplot").Series[]} */
    const series = [];
    /** @type {number[][]} */
    const columns = [];
    // Bars are stacked by painting their running sums, tallest first.
    byTier.forEach((counts, tier) => {
      if (!counts.some(Boolean)) return;
      const name = this.model.data.tiers[tier];
      columns.unshift(counts.map((count, i) => count + (columns[0]?.[i] ?? 0)));
      series.unshift({
        label: name, fill: colour(name), stroke: colour(name), width: 0, points: { show: false },
        paths: uPlot.paths.bars?.({ size: [1, Infinity], gap: 1 }),
        value: (_chart, _value, _series, i) => (i === null ? "" : whole(counts[i])),
      });
    });
    if (megabytes) {
      columns.push(megabytes);
      series.push({ label: "code cache", scale: "MB", stroke: colour("accent"), width: 2, points: { show: false }, value: (_chart, value) => (value === null ? "" : `${value.toFixed(2)} MB`) });
    }

    const box = find(selector, HTMLElement);
    const { from, step, buckets } = this.axis;
    const axis = { stroke: colour("faint"), grid: { stroke: colour("line"), width: 1 }, ticks: { show: false }, font: "11px system-ui", labelFont: "11px system-ui" };
    /** @type {import("uplot").Scale} */
    const fromZero = { range: (_chart, _low, high) => [0, high || 1] };
    /** @param {string} unit @returns {import("uplot").Axis.Values} */
    const inUnit = (unit) => (_chart, ticks) => ticks.map((tick) => `${tick} ${unit}`);
    return new uPlot({
      width: box.clientWidth,
      height: megabytes ? 100 : 96,
      padding: [8, megabytes ? 0 : 60, 0, 0],
      scales: { x: { time: false, range: [from, from + step * buckets] }, y: fromZero, MB: fromZero },
      axes: [
        { ...axis, size: megabytes ? 22 : 6, values: megabytes ? inUnit("s") : () => [] },
        { ...axis, label, labelSize: 16, size: 44, space: 22 },
        { ...axis, show: Boolean(megabytes), scale: "MB", side: 1, size: 60, space: 22, grid: { show: false }, values: inUnit("MB") },
      ],
      series: [{ label: "time", value: (_chart, time) => (time === null ? "" : seconds(time)) }, ...series],
      cursor: { y: false, points: { show: false }, drag: { setScale: false, x: true, y: false } },
      hooks: {
        setSelect: [(chart) => {
          const { left, width } = chart.select;
          if (width < 2) return this.select(0, Infinity);
          this.select(Math.max(0, this.bucket(chart.posToVal(left, "x"))), Math.min(buckets, this.bucket(chart.posToVal(left + width, "x")) + 1));
        }],
      },
    }, [this.times, ...columns], box);
  }
}
