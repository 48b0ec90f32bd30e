// Starts the page, and passes each change of filter on to its views.
import { loadData } from "page/data.js";
import { showDetail } from "page/detail.js";
import { element, find, percent, whole } from "page/dom.js";
import { Flame } from "page/flame.js";
import { Methods } from "page/methods.js";
import { Model } from "page/model.js";
import { Timeline } from "page/timeline.js";

const data = await loadData();
const model = new Model(data);
/** @param {number} id */
const open = (id) => showDetail(data, id);
const flame = new Flame(model, open);
const methods = new Methods(model, open);
const timeline = data.timeline && new Timeline(model, data.timeline, update);
const search = find("#search", HTMLInputElement);

function showHeader() {
  find("#facts", HTMLElement).append(...data.facts.map((fact) => element("li", "", fact)));
  find("#notes", HTMLElement).append(...data.notes.map((note) => element("li", "", note)));
  if (!data.verdict) return;
  Object.assign(find("#verdict", HTMLElement), { hidden: false, className: data.verdict.kind });
  find("#verdict h2", HTMLElement).textContent = "Verdict";
  find("#verdict pre", HTMLElement).textContent = data.verdict.text;
}

function listThreads() {
  const counts = data.threads.map(() => 0);
  data.samples.thread.forEach((thread, i) => (counts[thread] += data.samples.count[i]));
  const select = find("#threads", HTMLSelectElement);
  const choices = [counts.map((_, thread) => thread)];
  select.append(new Option("All threads"));
  for (const [label, field, least] of /** @type {const} */ ([["Pools", "pool", 2], ["Threads", "name", 1]])) {
    /** @type {Map<string, {threads: number[], count: number}>} */
    const groups = new Map();
    data.threads.forEach((thread, i) => {
      const group = groups.get(thread[field]) ?? { threads: [], count: 0 };
      group.threads.push(i);
      group.count += counts[i];
      groups.set(thread[field], group);
    });
    const options = Object.assign(element("optgroup", ""), { label });
    for (const [name, { threads, count }] of [...groups].sort((a, b) => b[1].count - a[1].count)) {
      if (threads.length < least) continue;
      choices.push(threads);
      options.append(new Option(`${name} (${whole(count)})`));
    }
    if (options.children.length) select.append(options);
  }
  select.onchange = () => {
    const chosen = new Set(choices[select.selectedIndex]);
    model.takesThread = (thread) => chosen.has(thread);
    timeline?.update();
    update();
  };
}

/** A search is text, in any letter case, or else a regular expression. */
function findMatches() {
  const text = search.value.trim().toLowerCase();
  if (!text) return null;
  const matches = data.functions.map((name) => name.toLowerCase().includes(text));
  try {
    const expression = new RegExp(search.value.trim(), "i");
    return matches.includes(true) ? matches : data.functions.map((name) => expression.test(name));
  } catch {
    return matches;
  }
}

function showSelected() {
  const all = model.total.at(0);
  let text = `${whole(all.count)} samples`;
  if (flame.matches) {
    const matched = model.matched(flame.matches);
    text += `, of which ${whole(matched.count)} match (${percent(matched.weight + matched.base, all.weight + all.base)})`;
  }
  find("#selected", HTMLOutputElement).value = text;
}

function update() {
  model.update();
  flame.update();
  methods.update();
  showSelected();
}

function redraw() {
  timeline?.update();
  flame.layOut();
}

search.oninput = () => {
  flame.matches = methods.matches = findMatches();
  flame.paint();
  methods.draw();
  showSelected();
};
find("#filters", HTMLFormElement).onsubmit = (event) => event.preventDefault();
matchMedia("(prefers-color-scheme: dark)").onchange = redraw;

showHeader();
listThreads();
update();
timeline?.update();
new ResizeObserver(() => flame.rows[0][0].width !== flame.box.clientWidth && redraw()).observe(document.body);
onresize = () => flame.paint();
document.body.dataset.ready = `${Math.round(performance.now())}`;
