// What every page may use. Each page reads without it.
"use strict";

// A table is one stop of the Tab key. The arrows move among its cells, and a cell's counts show while it has the focus.
const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const readout = document.body.appendChild(Object.assign(document.createElement("p"), { className: "readout", role: "status" }));

function moveFocus(event) {
  if (!(event.key in STEPS) || event.altKey || event.ctrlKey || event.metaKey) return;
  const rows = [...event.currentTarget.querySelectorAll("tbody tr:not([hidden])")];
  const cellsOf = (row) => [...row.cells].filter((cell) => getComputedStyle(cell).display !== "none");
  const from = event.target.closest("tbody :is(td, th)");
  const [down, across] = STEPS[event.key];
  const row = from ? rows[rows.indexOf(from.parentElement) + down] : rows[0];
  const cell = row && cellsOf(row)[from ? cellsOf(from.parentElement).indexOf(from) + across : 0];
  if (!cell) return;
  event.preventDefault();
  const target = cell.querySelector("a") ?? Object.assign(cell, { tabIndex: -1 });
  target.focus();
  readout.textContent = cell.title;
}

for (const grid of document.querySelectorAll(".grid")) {
  grid.parentElement.addEventListener("keydown", moveFocus);
  grid.addEventListener("focusout", () => (readout.textContent = ""));
}

// The search of a suite's view.
function findRows(box) {
  const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
  let count = 0;
  for (const section of document.querySelectorAll(".rows")) {
    const rows = [...section.querySelectorAll("tbody tr")];
    for (const row of rows) row.hidden = !words.every((word) => row.cells[0].textContent.toLowerCase().includes(word));
    section.hidden = rows.every((row) => row.hidden);
    count += rows.filter((row) => !row.hidden).length;
  }
  box.closest(".filters").querySelector("output").value = words.length ? `${count} found` : "";
}

const address = new URL(location);
const finder = document.querySelector("#find");
if (finder) {
  finder.value = address.searchParams.get("q") ?? "";
  findRows(finder);
  finder.addEventListener("input", () => {
    findRows(finder);
    history.replaceState(history.state, "", finder.value ? `?${new URLSearchParams({ q: finder.value })}` : location.pathname);
  });
}

// An operator's page keeps the opset and the type that the matrix had.
function narrow(note) {
  const versions = note.dataset.versions.split(" ").filter(Boolean).map(Number);
  const type = address.searchParams.get("type");
  const opset = versions.length ? Number(address.searchParams.get("opset")) : 0;
  if (!type && !opset) return;
  const inForce = (at) => Math.max(...versions.filter((version) => version <= at));
  for (const part of document.querySelectorAll("main :is(details, tr):is([data-types], [data-versions])")) {
    const { types, versions: own } = part.dataset;
    const hasType = !type || !types || types.split(" ").includes(type);
    const hasOpset = !opset || !own || own.split(" ").some((version) => inForce(version) === inForce(opset));
    part.hidden = !(hasType && hasOpset);
    if (part.matches(".version") && opset) part.open = true;
  }
  note.querySelector("b").textContent = [type, opset && `opset ${opset}`].filter(Boolean).join(" at ");
  note.hidden = false;
}

document.querySelectorAll("#narrowed").forEach(narrow);

// The site does not know where it will be served, so a badge's Markdown gets its addresses here.
for (const text of document.querySelectorAll("[data-badge]")) {
  text.textContent = `[![ONNX conformance](${new URL(text.dataset.badge, address)})](${new URL(address.pathname, address)})`;
}

// A browser's Back restores the page's scroll, but neither a table's own nor what was unfolded.
const [regions, folds] = [".scroll", "main details"].map((selector) => [...document.querySelectorAll(selector)]);

document.addEventListener("click", ({ target }) => {
  if (!target.closest("a")) return;
  const place = { offsets: regions.map((region) => [region.scrollLeft, region.scrollTop]), open: folds.map((fold) => fold.open) };
  history.replaceState({ ...history.state, place }, "");
});

if (history.state?.place) {
  const { offsets, open } = history.state.place;
  folds.forEach((fold, index) => (fold.open = open[index]));
  regions.forEach((region, index) => region.scrollTo(...(offsets[index] ?? [0, 0])));
} else if (location.hash) {
  folds.filter((fold) => `#${fold.id}` === location.hash).forEach((fold) => (fold.open = true));
}
