"use strict";
const PAGE_ROWS = 50;
const data = JSON.parse(document.getElementById("data").textContent);
const entries = data.entries.map(([name, values, mark, notes, samples]) => ({ name, values, mark, notes, samples }));
const named = new Map(entries.map((entry) => [entry.name, entry]));
const byId = (id) => document.getElementById(id);

// Children are appended as nodes or as text, never parsed as markup.
function make(name, properties, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

const FORMATS = {
  text: (value) => value,
  count: (value) => value.toLocaleString("en"),
  score: (value) => value.toFixed(1),
  ratio: (value) => value.toFixed(2),
  gain: (value, digits = 2) => (value < 0 ? "" : "+") + value.toFixed(digits),
  rate: (value) => (value > 0 && value < 0.0005 ? "<0.1" : (100 * value).toFixed(1)) + "%",
  p: (value) => (value < 0.001 ? "< 0.001" : value.toFixed(3)),
};
const plain = (value) => (Array.isArray(value) ? value[0] : value);

function written(column, value) {
  if (value === null) return ["–"];
  const format = FORMATS[column.kind];
  if (!Array.isArray(value)) return [format(value)];
  const [middle, low, high] = value;
  const spread = column.kind === "gain" ? `[${format(low)}, ${format(high)}]` : `±${format((high - low) / 2)}`;
  return [format(middle), " ", make("small", {}, spread)];
}

function showDetails({ name, values, notes, samples }) {
  const [source, target] = name.split(":");
  const text = (content, lang) => make("div", { lang, dir: "auto" }, content);
  const facts = data.columns.map((column, place) =>
    make("div", {}, make("small", {}, column.label), make("div", {}, ...written(column, values[place]))));
  const rows = samples.map(([row, given, reference, outputs, scores]) =>
    make("tr", {},
      make("td", {}, make("small", {}, `row ${FORMATS.count(row)}`)),
      make("td", {}, text(given, source)),
      make("td", {}, text(reference, target)),
      ...outputs.map((output, index) =>
        make("td", {}, text(output, target), make("small", {}, `chrF ${FORMATS.score(scores[index])}`)))));
  const headings = ["Where", "Source", "Reference", ...data.outputs].map((heading) => make("th", {}, heading));
  const table = make("table", { className: "sentences", hidden: !rows.length }, make("tr", {}, ...headings), ...rows);
  byId("details").replaceChildren(make("div", {},
    make("form", { method: "dialog" }, make("h2", {}, name), make("button", {}, "Close")),
    make("div", { className: "facts" }, ...facts),
    make("div", { className: "scroll" }, table),
    ...notes.map((place) => make("p", { className: "note" }, data.notes[place]))));
  byId("details").showModal();
}
byId("details").onclick = (event) => event.target === byId("details") && byId("details").close();

// The heat map.
const map = document.querySelector(".heat");
const cells = new Map();
for (const row of map.tBodies[0].rows) {
  [...row.cells].forEach((cell, place) => {
    const entry = named.get(`${row.cells[0].textContent}:${map.rows[0].cells[place].textContent}`);
    if (entry) cells.set(cell, entry);
  });
}
map.onclick = (event) => cells.has(event.target) && showDetails(cells.get(event.target));

function paint(button) {
  const place = Number(button.dataset.column);
  const { kind, range: [bottom, top] } = data.columns[place];
  const shade = (value) => ((value - bottom) / (top - bottom)).toFixed(2);
  for (const [cell, entry] of cells) {
    const value = plain(entry.values[place]);
    const text = value === null ? "–" : FORMATS[kind](value, 1);
    cell.className = value === null ? "none" : `open ${entry.mark}`;
    cell.title = `${entry.name} ${text}`;
    cell.style.setProperty("--shade", shade(value ?? bottom));
    if (map.classList.contains("roomy")) cell.textContent = text;
  }
  const [first, last] = kind === "gain" ? [-top, top] : [bottom, Math.abs(top)];
  const steps = Array.from({ length: 9 }, (_, step) =>
    make("i", { style: `--shade:${shade(first + ((last - first) * step) / 8)}` }));
  byId("legend").replaceChildren(FORMATS[kind](first, 1), make("span", {}, ...steps), FORMATS[kind](last, 1));
  for (const other of measures) other.ariaPressed = other === button;
}
const measures = byId("measures").querySelectorAll("button");
for (const button of measures) button.onclick = () => paint(button);
paint(measures[0]);

// The table. Column -1 is the direction's name.
const view = { column: entries.length > PAGE_ROWS ? Number(measures[0].dataset.column) : -1, sign: 1, rows: PAGE_ROWS };

function matches(entry, word) {
  const name = entry.name.toLowerCase();
  if (word.startsWith(":")) return `${name}-`.includes(`${word}-`);
  if (word.endsWith(":")) return name.startsWith(word) || name.startsWith(`${word.slice(0, -1)}-`);
  const texts = entry.values.filter((value) => typeof value === "string");
  const starts = (text) => word.length > 3 && text.toLowerCase().startsWith(word);
  return name.split(/[:-]/).includes(word) || name.split(":").includes(word) || name === word || texts.some(starts);
}

function fillTable() {
  const word = byId("filter").value.trim().toLowerCase().replaceAll("*", "");
  const key = (entry) => (view.column < 0 ? entry.name : plain(entry.values[view.column]) ?? -Infinity);
  const found = entries.filter((entry) => !word || matches(entry, word));
  found.sort((a, b) => view.sign * ((key(a) > key(b)) - (key(a) < key(b))));
  const align = (column) => (column.kind === "text" ? "" : "number");
  const headings = [{ label: "Direction", kind: "text" }, ...data.columns].map((column, index) => {
    const sorted = index - 1 === view.column;
    const onclick = () => {
      Object.assign(view, { column: index - 1, sign: sorted ? -view.sign : column.kind === "rate" ? -1 : 1 });
      fillTable();
      byId("directions").rows[0].cells[index].firstChild.focus();
    };
    const ariaSort = sorted ? (view.sign > 0 ? "ascending" : "descending") : null;
    return make("th", { className: align(column), ariaSort }, make("button", { onclick }, column.label));
  });
  const rows = found.slice(0, view.rows).map((entry) =>
    make("tr", {},
      make("td", {}, make("button", { onclick: () => showDetails(entry) }, entry.name)),
      ...data.columns.map((column, place) => {
        const value = entry.values[place];
        const faint = column.kind === "rate" && !value ? " faint" : "";
        return make("td", { className: align(column) + faint }, ...written(column, value));
      })));
  byId("directions").replaceChildren(make("thead", {}, make("tr", {}, ...headings)), make("tbody", {}, ...rows));
  byId("shown").textContent = `${FORMATS.count(rows.length)} of ${FORMATS.count(found.length)}`;
  byId("more").hidden = rows.length === found.length;
}
byId("filter").oninput = fillTable;
byId("more").onclick = () => {
  view.rows *= 4;
  fillTable();
};
fillTable();
