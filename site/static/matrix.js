// Filters the matrix, and keeps the filters in the URL. A classic script, since file:// blocks modules.
"use strict";

const form = document.querySelector(".filters");
const table = document.querySelector(".matrix");
const runners = [...table.tHead.querySelectorAll("a")].map((link) => link.firstChild.data.trim());
const hiddenColumns = document.head.appendChild(document.createElement("style"));
const tallies = new WeakMap();
const ROWS_A_TURN = 10;
const ROW_HEIGHT = 27; // Roughly, in pixels. It decides only which rows are filled first.
let nextTurn;
const FIELDS = ["q", "opset", "type", "domain", "suite", "show"];
const SHOWS = {
  "": () => true,
  tested: (verdicts) => verdicts.some((verdict) => verdict !== "untested"),
  everywhere: (verdicts) => verdicts.every((verdict) => verdict === "supported"),
  partial: (verdicts) => verdicts.includes("partial"),
  missing: (verdicts) => verdicts.includes("missing"),
  flagged: (verdicts) => verdicts.includes("flagged"),
};

function verdictOf([passed, imprecise, flagged, scored, reached]) {
  if (!scored) return reached ? "unscored" : "untested";
  if (flagged) return "flagged";
  if (passed === scored) return "supported";
  return passed || imprecise ? "partial" : "missing";
}

// The sum, for one runner, of the slices' tallies.
function tallyOf(slices, column) {
  const sum = [0, 0, 0, 0, 0];
  for (const slice of slices) {
    const tally = MATRIX.tallies[slice[4][column]];
    for (let i = 0; i < sum.length; i++) sum[i] += tally[i];
  }
  return sum;
}

// A narrow cell has room for a share alone, which is rounded so that 0 and 100 are exact.
function figureOf([passed, , , scored], isNarrow) {
  if (!scored || !isNarrow) return scored ? `${passed}/${scored}` : "";
  return `${Math.max(Math.floor((100 * passed) / scored), Math.sign(passed))}%`;
}

function addCells(row) {
  const page = row.querySelector("a").getAttribute("href");
  for (const slug of MATRIX.slugs) {
    row.insertCell().append(Object.assign(document.createElement("a"), { href: `${page}#on-${slug}`, tabIndex: -1 }));
  }
}

function show(cell, tally, isNarrow) {
  const [verdict, figure] = [verdictOf(tally), figureOf(tally, isNarrow)];
  tallies.set(cell, tally);
  if (cell.className !== verdict) cell.className = verdict;
  if (cell.textContent !== figure) cell.firstChild.textContent = figure;
}

// Ten thousand cells take too long at once, so `count` rows are filled now and the others wait for later turns.
function fill(rows, count, fillRow) {
  clearTimeout(nextTurn);
  rows.forEach(([row], place) => row.classList.toggle("waiting", place >= count));
  rows.slice(0, count).forEach(fillRow);
  table.ariaBusy = rows.length > count;
  if (rows.length > count) nextTurn = setTimeout(fill, 20, rows.slice(count), ROWS_A_TURN, fillRow);
}

function filter() {
  const asked = new FormData(form);
  const [q, opset, type, domain, suite, shows] = FIELDS.map((name) => asked.get(name) ?? "");
  const words = q.toLowerCase().split(/[\s,]+/).filter(Boolean);
  const picked = asked.getAll("runner");
  const isPicked = runners.map((runner) => !picked.length || picked.includes(runner));
  const columns = [...runners.keys()].filter((column) => isPicked[column]);
  const isNarrow = columns.length > 6;
  const isAsked = ([inSuite, first, last, inType, , isBeside]) =>
    (suite ? inSuite === suite : !isBeside) && (!type || inType === type) && (!opset || (first <= opset && opset <= last));

  const top = Math.floor(table.parentElement.scrollTop / ROW_HEIGHT);
  const onScreen = Math.ceil((innerHeight - Math.max(table.tHead.getBoundingClientRect().bottom, 0)) / ROW_HEIGHT);
  const shown = [];
  for (const row of table.tBodies[0].rows) {
    const { name } = row.dataset;
    let isShown = (!domain || row.dataset.domain === domain) && (!words.length || words.some((word) => name.toLowerCase().includes(word)));
    if (isShown) {
      const all = Object.hasOwn(MATRIX.subjects, name) ? MATRIX.subjects[name] : [];
      const slices = all.filter(isAsked);
      const sums = columns.map((column) => tallyOf(slices, column));
      const verdicts = sums.map(verdictOf);
      // Unless runners are picked, one that has no such cases at all, as an exporter has none of Conv, has no say.
      const said = picked.length || !slices.length ? verdicts : verdicts.filter((verdict) => verdict !== "untested");
      isShown = (slices.length > 0 || !(suite || type || opset)) && SHOWS[shows](said);
      if (isShown) shown.push([row, sums]);
    }
    row.hidden = !isShown;
  }
  const rules = runners.map((_, column) => (isPicked[column] ? "" : `.matrix tr > :nth-child(${column + 2}) { display: none; }`)).join("");
  if (hiddenColumns.textContent !== rules) hiddenColumns.textContent = rules;
  table.classList.toggle("many", isNarrow);
  form.querySelector(".picker span").textContent = picked.length ? picked.join(", ") : "all";
  form.querySelector("output").value = `${shown.length} of ${table.tBodies[0].rows.length}`;
  fill([...shown.slice(top), ...shown.slice(0, top)], Math.max(onScreen, ROWS_A_TURN), ([row, sums]) => {
    if (row.cells.length === 1) addCells(row);
    columns.forEach((column, place) => show(row.cells[column + 1], sums[place], isNarrow));
  });
}

function update() {
  filter();
  const state = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", `${location.pathname}${state.size ? "?" : ""}${state}`);
}

const fromUrl = new URLSearchParams(location.search);
for (const name of FIELDS) form.elements[name].value = fromUrl.get(name) ?? "";
for (const select of form.querySelectorAll("select")) select.selectedIndex = Math.max(select.selectedIndex, 0);
for (const box of form.querySelectorAll("[name=runner]")) box.checked = fromUrl.getAll("runner").includes(box.value);
filter();

table.addEventListener("pointerover", ({ target }) => {
  const cell = target.closest("td");
  const [passed, , flagged, scored] = tallies.get(cell) ?? [];
  if (cell) cell.title = scored ? `${runners[cell.cellIndex - 1]}: ${passed} of ${scored} pass, ${flagged} are wrong or crash` : "";
});
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", update);
form.addEventListener("reset", () => setTimeout(update));
