"use strict";
// Text from the report enters the page only as text nodes and attribute values.

const SIGNS = { fail: "✗", error: "!", fixed: "F", absent: "?", known: "K", pass: "✓", unsupported: "–" };
const MEANINGS = { error: "could not run", fixed: "fixed, but still in the ledger", absent: "absent from this report", known: "known fault" };
const CELLS_PER_PAGE = 50;
const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const cells = data.rows.map((row) => {
  const cell = {};
  data.fields.forEach((field, at) => (cell[field] = data.values[row[at]]));
  cell.rank = data.verdicts.indexOf(cell.verdict);
  return cell;
});
const filters = byId("filters");
const choices = [...filters.querySelectorAll("select")];

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter((child) => child != null));
  return made;
}

function button(label, action) {
  const made = element("button", { type: "button" }, label);
  made.addEventListener("click", () => action(made));
  return made;
}

function groupBy(items, field) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(item[field])) groups.set(item[field], []);
    groups.get(item[field]).push(item);
  }
  return groups;
}

const valuesOf = (items, field) => [...groupBy(items, field).keys()].filter((v) => v != null).sort();
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const sign = (verdict) => element("span", { class: `sign ${verdict}`, "aria-hidden": true }, SIGNS[verdict]);

// The details of some cells

function markedBytes(hex, other) {
  const bytes = (text) => text.match(/0x|[0-9a-f]{2}|[^]/g) ?? [];
  const others = bytes(other);
  const parts = bytes(hex).map((byte, at) => element(byte === others[at] ? "span" : "mark", {}, byte));
  return element("td", { class: "hex" }, ...parts);
}

function differences(problem) {
  const heading = ["Element", "", "Bits", "Value"].map((name) => element("th", {}, name));
  const rows = problem.rows.flatMap((row) => [
    element("tr", {},
      element("td", { rowspan: 2 }, row.index),
      element("td", {}, "expected"),
      markedBytes(row.expected_hex, row.observed_hex),
      element("td", {}, row.expected_value)),
    element("tr", { class: "observed" },
      element("td", {}, "observed"),
      markedBytes(row.observed_hex, row.expected_hex),
      element("td", {}, row.observed_value)),
  ]);
  const more = problem.more ? `And ${counted(problem.more, "more element")}. ` : "";
  return [
    element("table", { class: "plain" }, element("tr", {}, ...heading), ...rows),
    element("p", { class: "muted" }, `${more}The bytes that differ are underlined.`),
  ];
}

function command(cell) {
  const code = element("pre", {}, cell.again);
  const copy = button("Copy", (pressed) => {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(cell.again).then(() => (pressed.textContent = "Copied"), () => {});
  });
  const hint = element("span", { class: "muted" }, " Run it in this report's folder.");
  return [code, copy, element("a", { href: cell.link }, "Replay file"), hint];
}

function facts(cell) {
  const list = element("dl", {});
  const add = (name, ...content) => list.append(element("dt", {}, name), element("dd", {}, ...content));
  const { problem } = cell;
  const judged = cell.test_file ? `${counted(cell.cases, "test case")} run` : `${counted(cell.cases, "tensor")} compared`;
  add("Verdict", `${MEANINGS[cell.verdict] ?? cell.verdict}, ${judged}`);
  if (cell.failed_cases.length) add("Failed", cell.failed_cases.join(", "));
  if (cell.cause) add("Finding", cell.cause);
  if (problem) {
    add("What", problem.what);
    if (problem.rows.length) add("Bytes", ...differences(problem));
    else {
      add("Expected", element("pre", {}, problem.expected));
      add("Observed", element("pre", {}, problem.observed));
    }
    add("Who", problem.who);
    add("Why", problem.why);
    if (cell.control) add("Control", cell.control);
  }
  if (cell.reason) add("Note", element("pre", {}, cell.reason));
  if (cell.again) add("Again", ...command(cell));
  return list;
}

function entry(cell, position) {
  const words = element("span", { class: "muted" }, ` ${cell.verdict}${cell.change ? `, ${cell.change}` : ""}`);
  const summary = element("summary", {}, sign(cell.verdict), " ", element("code", {}, cell.id), words);
  return element("details", position === 0 ? { open: "" } : {}, summary, facts(cell));
}

function showCells(title, shown) {
  const body = byId("details-body");
  function addPage(start) {
    const end = start + CELLS_PER_PAGE;
    const entries = shown.slice(start, end).map((cell, at) => entry(cell, start + at));
    body.append(...entries);
    if (start) entries[0].firstChild.focus();
    if (end < shown.length) {
      body.append(button(`Show more (${shown.length - end} left)`, (more) => (more.remove(), addPage(end))));
    }
  }
  byId("details-title").textContent = `${title} (${counted(shown.length, "cell")})`;
  body.replaceChildren();
  addPage(0);
  byId("details").showModal();
}

// The grids

function square(own, title) {
  if (!own) return element("td", {});
  own.sort((a, b) => a.rank - b.rank || Boolean(b.change) - Boolean(a.change));
  const tally = [...groupBy(own, "verdict")].map(([verdict, some]) => `${some.length} ${verdict}`);
  const changes = valuesOf(own, "change");
  const made = button(SIGNS[own[0].verdict], () => showCells(title, own));
  made.className = `sign ${own[0].verdict}${changes.length ? " changed" : ""}`;
  made.title = made.ariaLabel = `${title}: ${[...tally, ...changes].join(", ")}`;
  made.tabIndex = -1;
  return element("td", {}, made);
}

function moveInGrid(event) {
  const step = STEPS[event.key];
  if (!step) return;
  event.preventDefault();
  const rows = event.currentTarget.rows;
  const from = event.target.closest("td");
  let [row, column] = [from.parentNode.rowIndex, from.cellIndex];
  for (let place; (place = rows[(row += step[0])]?.cells[(column += step[1])]); ) {
    const next = place.querySelector("button");
    if (next) return next.focus();
  }
}

function grid(direction, own) {
  const scenarios = valuesOf(own, "scenario");
  const byDtype = groupBy(own, "dtype");
  const heading = scenarios.map((name) =>
    element("th", { scope: "col" }, element("span", {}, element("span", {}, name))));
  const rows = data.dtypes.filter((dtype) => byDtype.has(dtype)).map((dtype) => {
    const byScenario = groupBy(byDtype.get(dtype), "scenario");
    const squares = scenarios.map((name) => square(byScenario.get(name), `${name}, ${dtype}, ${direction}`));
    return element("tr", {}, element("th", { scope: "row" }, dtype), ...squares);
  });
  const table = element("table", { class: "grid", "aria-label": direction },
    element("thead", {}, element("tr", {}, element("td", {}), ...heading)),
    element("tbody", {}, ...rows));
  // A grid is one tab stop: at first its most severe square, then the one last visited.
  const worst = data.verdicts.find((verdict) => table.querySelector(`.${verdict}`));
  let stop = table.querySelector(`.${worst}`);
  stop.tabIndex = 0;
  table.addEventListener("focusin", ({ target }) => {
    stop.tabIndex = -1;
    (stop = target).tabIndex = 0;
  });
  table.addEventListener("keydown", moveInGrid);
  return element("div", { class: "card scroll" }, element("h3", {}, direction), table);
}

function drawGrids() {
  const words = filters.elements.words.value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = choices.filter((choice) => choice.value).map(({ name, value }) => [name, value]);
  const shown = cells.filter((cell) =>
    chosen.every(([field, value]) => cell[field] === value) &&
    words.every((word) => (cell.text ??= `${cell.id} ${cell.dtype} ${cell.cause ?? ""}`.toLowerCase()).includes(word)));
  const byDirection = groupBy(shown, "direction");
  byId("grids").replaceChildren(...[...byDirection.keys()].sort().map((name) => grid(name, byDirection.get(name))));
  byId("shown").textContent = `${shown.length.toLocaleString("en")} of ${counted(cells.length, "cell")}`;
}

for (const choice of choices) {
  const values = valuesOf(cells, choice.name);
  choice.append(new Option("all", ""), ...values.map((value) => new Option(value, value)));
  choice.parentNode.hidden = !values.length;
}
const present = valuesOf(cells, "verdict");
for (const verdict of data.verdicts.filter((name) => present.includes(name))) {
  byId("legend").append(element("span", {}, sign(verdict), ` ${MEANINGS[verdict] ?? verdict}`));
}
if (cells.some((cell) => cell.change)) {
  byId("legend").append(element("span", {}, element("span", { class: "sign changed" }, "\u00a0"), " changed since the baseline"));
}
for (const finding of document.querySelectorAll(".finding")) {
  finding.addEventListener("click", () =>
    showCells(finding.dataset.title ?? finding.textContent, finding.dataset.cells.split(",").map((at) => cells[at])));
}
filters.addEventListener("input", drawGrids);
filters.addEventListener("reset", () => setTimeout(drawGrids));
filters.addEventListener("submit", (event) => event.preventDefault());
drawGrids();
