// Draws the flame graph. Only the rows in view are painted.
import { colour, element, find, percent, signedPercent, whole } from "page/dom.js";
import { Frame } from "page/frames.js";

const ROW = 18;
const NARROWEST = 1;
const HELP = "Click a frame to zoom. Double-click it for its code.";

export class Flame {
  /** @param {import("page/model.js").Model} model @param {(id: number) => void} open */
  constructor(model, open) {
    this.model = model;
    this.box = find("#flame", HTMLElement);
    this.canvas = find("#flame canvas", HTMLCanvasElement);
    this.reverse = find("#reverse", HTMLInputElement);
    this.unzoom = find("#unzoom", HTMLButtonElement);
    this.root = this.zoomed = Frame.root(model, false);
    /** @type {{frame: Frame, x: number, width: number}[][]} */
    this.rows = [];
    /** @type {boolean[] | null} */
    this.matches = null;

    const status = find("#status", HTMLElement);
    status.textContent = HELP;
    this.canvas.onmousemove = this.canvas.onmouseleave = (event) => {
      const frame = this.frameAt(event);
      this.canvas.title = frame ? this.describe(frame) : "";
      status.textContent = this.canvas.title || HELP;
    };
    this.canvas.onclick = (event) => {
      if (event.detail < 2) this.zoom(this.frameAt(event) ?? this.zoomed);
      else if (this.zoomed.id >= 0) open(this.zoomed.id);
    };
    this.unzoom.onclick = () => this.zoom(this.root);
    this.reverse.onchange = () => this.update();
    this.box.onscroll = () => this.paint();
    this.drawLegend();
  }

  drawLegend() {
    const { verdict, tiers, kinds } = this.model.data;
    const names = verdict ? ["faster", "same", "slower"] : tiers.filter((_, tier) => kinds.tier.includes(tier));
    const items = names.map((name) => {
      const swatch = element("span", "swatch");
      swatch.style.background = `var(--${name})`;
      return element("li", "", swatch, name);
    });
    find("#legend", HTMLElement).replaceChildren(...items, element("li", "", "↳ inlined"));
  }

  update() {
    this.root = Frame.root(this.model, this.reverse.checked);
    this.zoom(this.root);
  }

  /** @param {Frame} frame */
  zoom(frame) {
    this.zoomed = frame;
    this.unzoom.hidden = frame === this.root;
    this.layOut();
  }

  layOut() {
    const full = this.box.clientWidth;
    this.rows = [];
    for (let frame = /** @type {Frame | null} */ (this.zoomed); frame; frame = frame.parent) this.rows.unshift([{ frame, x: 0, width: full }]);
    const scale = full / this.zoomed.width;
    for (let row = this.rows[this.rows.length - 1]; ; ) {
      const next = [];
      for (const place of row) {
        let x = place.x;
        for (const frame of place.frame.children) {
          const width = frame.width * scale;
          if (width < NARROWEST) break;
          next.push({ frame, x, width });
          x += width;
        }
      }
      if (!next.length) break;
      this.rows.push((row = next));
    }
    find("#flame div", HTMLElement).style.height = `${this.rows.length * ROW}px`;
    this.canvas.style.height = "0";
    this.paint();
  }

  paint() {
    const { clientWidth, clientHeight, scrollTop } = this.box;
    Object.assign(this.canvas, { width: clientWidth * devicePixelRatio, height: clientHeight * devicePixelRatio });
    Object.assign(this.canvas.style, { width: `${clientWidth}px`, height: `${clientHeight}px` });
    const context = this.canvas.getContext("2d");
    if (!context) return;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.textBaseline = "middle";
    context.font = "12px system-ui, sans-serif";
    const tierColours = this.model.data.tiers.map(colour);
    const [text, match, same, slower, faster] = ["on-frame", "match", "same", "slower", "faster"].map(colour);

    for (let depth = Math.floor(scrollTop / ROW); depth < this.rows.length && depth * ROW < scrollTop + clientHeight; depth++) {
      const y = depth * ROW - scrollTop;
      for (const { frame, x, width } of this.rows[depth]) {
        /** @param {string} style @param {number} alpha */
        const fill = (style, alpha) => {
          Object.assign(context, { fillStyle: style, globalAlpha: alpha });
          context.fillRect(x, y, width > 3 ? width - 1 : width, ROW - 1);
        };
        const inlined = 2 * frame.inlined > frame.cost.count;
        if (this.matches?.[frame.id]) {
          fill(match, 1);
        } else if (this.model.data.verdict) {
          const change = (frame.cost.weight - frame.cost.base) / Math.max(frame.cost.weight, frame.cost.base);
          fill(same, 1);
          fill(change > 0 ? slower : faster, Math.min(1, 2 * Math.abs(change)));
        } else {
          fill(frame.parent ? tierColours[frame.tier] : same, inlined ? 0.55 : 1);
        }
        Object.assign(context, { fillStyle: text, globalAlpha: 1 });
        if (width > 28) context.fillText(fit(context, (inlined ? "↳ " : "") + withoutPackage(frame.name), width - 8), x + 4, y + ROW / 2);
      }
    }
  }

  /** @param {MouseEvent} event */
  frameAt(event) {
    const row = this.rows[Math.floor((event.offsetY + this.box.scrollTop) / ROW)];
    return row?.find(({ x, width }) => x <= event.offsetX && event.offsetX < x + width)?.frame;
  }

  /** @param {Frame} frame */
  describe({ name, cost, tiers, inlined }) {
    const all = this.root.cost;
    const parts = [`${whole(cost.count)} samples`];
    if (this.model.data.verdict) {
      parts.push(`${percent(cost.base, all.base)} → ${percent(cost.weight, all.base)} of the base (${signedPercent(cost.weight - cost.base, all.base)})`);
    } else {
      parts.push(percent(cost.weight, all.weight));
      tiers.forEach((count, tier) => count && parts.push(`${this.model.data.tiers[tier]} ${whole(count)}`));
    }
    if (inlined) parts.push(`inlined ${whole(inlined)}`);
    return `${name} — ${parts.join(" · ")}`;
  }
}

/** @param {string} name */
const withoutPackage = (name) => name.replace(/^(?:[a-z_]\w*\.)+(?=[A-Z])/, "");

/** @param {CanvasRenderingContext2D} context @param {string} text @param {number} room */
function fit(context, text, room) {
  const { width } = context.measureText(text);
  return width <= room ? text : `${text.slice(0, Math.max(1, Math.floor((text.length * room) / width) - 2))}…`;
}
