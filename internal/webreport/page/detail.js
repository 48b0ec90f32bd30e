// One method's source, bytecode and machine code side by side, and its compilations.
import { loadListing } from "page/data.js";
import { element, find, seconds, whole } from "page/dom.js";

/** @param {Data} data @param {number} id */
export async function showDetail(data, id) {
  const listing = await loadListing(id);
  const body = find("#detail > div", HTMLElement);
  const scope = data.verdict ? "the new side's first run" : "the whole report, whatever the filter";
  const notes = listing
    ? [`The columns are self and total samples, in ${scope}.`, ...listing.notes]
    : ["Native code has no listing, and a report holds only those of its hottest Java methods. jitlens annotate lists the others."];
  find("#detail h2", HTMLElement).textContent = data.functions[id];
  body.replaceChildren(...notes.map((note) => element("p", "hint", note)));
  if (listing) body.append(element("div", "panes", pane("Source", listing.source), pane("Bytecode", listing.bytecode), pane("Machine code", listing.assembly)));
  body.append(...compilations(data, id));
  body.onmouseover = ({ target }) => {
    const line = target instanceof Element ? target.closest("tr")?.dataset.line : undefined;
    for (const row of body.querySelectorAll("tr")) row.classList.toggle("linked", Boolean(line) && row.dataset.line === line);
  };
  find("#detail", HTMLDialogElement).showModal();
  for (const box of body.querySelectorAll(".listing")) {
    const hottest = box.querySelector(".hottest");
    if (hottest instanceof HTMLElement) box.scrollTop = hottest.offsetTop - box.clientHeight / 2;
  }
}

/** @param {string} title @param {Row[]} rows */
function pane(title, rows) {
  const most = rows.reduce((max, row) => Math.max(max, row.self ?? 0), 1);
  const table = element("table", "");
  for (const { heading, at = "", text, note, line, self, total } of rows) {
    const row = table.appendChild(element("tr", self === most ? "hottest" : ""));
    if (heading) {
      row.appendChild(element("th", "", text)).colSpan = 4;
      continue;
    }
    const [selfCell, totalCell] = [self, total].map((count) => element("td", "", count ? whole(count) : ""));
    if (self) selfCell.style.background = `color-mix(in srgb, var(--hot) ${Math.round(12 + (60 * self) / most)}%, transparent)`;
    row.append(selfCell, totalCell, element("td", "", at), element("td", "", text, element("small", "", note ? `  ${note}` : "")));
    if (line) row.dataset.line = `${line}`;
  }
  return element("div", "", element("h3", "", title), element("div", "listing", rows.length ? table : element("p", "hint", " None")));
}

/** @param {Data} data @param {number} id */
function compilations(data, id) {
  const own = data.compilations.filter((code) => code.function === id);
  if (!own.length) return [];
  /** @param {"th" | "td"} tag @param {string[]} cells */
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  const table = element("table", "compilations", row("th", ["Compiled at", "Tier", "Compile id", "Entry", "Bytes", "Unloaded at"]));
  for (const code of own) {
    table.append(row("td", [
      code.loaded < 0 ? "before the start" : seconds(code.loaded),
      data.tiers[code.tier] + (code.level > 0 ? ` (${code.level})` : ""),
      code.id ? `${code.id}` : "",
      code.osr < 0 ? "call" : `OSR at bci ${code.osr}`,
      whole(code.size),
      code.unloaded ? seconds(code.unloaded) : "",
    ]));
  }
  return [element("h3", "", "Compilations"), table];
}
