// Filters the matrix, and keeps the filters in the URL. A classic script, since file:// blocks modules.
"use strict";

const form = document.querySelector(".filters");
const table = document.querySelector(".matrix");
const runners = [...table.tHead.querySelectorAll(".names a")].map((link) => link.firstChild.data.trim());
const boxes = [...form.querySelectorAll("[name=runner]")];
const hiddenColumns = document.head.appendChild(document.createElement("style"));
const tallies = new WeakMap();
const ROWS_A_TURN = 10;
const ROW_HEIGHT = 27; // Roughly, in pixels. It decides only which rows are filled first.
const HAS_USED = Object.values(MATRIX.subjects).some((slices) => slices.some((slice) => slice[6] && !slice[5]));
let nextTurn;
let model = history.state?.model; // Never in the URL, which a reload would send to the server.
const FILLERS = /^(can|i|use|on|in|at|with)$/i;
const FIELDS = ["q", "opset", "type", "domain", "suite", "scope", "show"];
const SHOWS = {
  "": () => true,
  tested: (verdicts) => verdicts.some((verdict) => verdict !== "untested"),
  everywhere: (verdicts) => verdicts.every((verdict) => verdict === "supported"),
  differ: (verdicts, figures) => new Set(figures).size > 1,
  partial: (verdicts) => verdicts.includes("partial"),
  missing: (verdicts) => verdicts.includes("missing"),
  flagged: (verdicts) => verdicts.includes("flagged") || verdicts.includes("special"),
  ordinary: (verdicts) => verdicts.includes("flagged"),
};

const COUNTS = ["passed", "imprecise", "flagged", "scored", "judged", "special"];
const NO_CASES = { ...Object.fromEntries(COUNTS.map((name) => [name, 0])), since: 0, broken: 0, others: 0, flaggedOthers: 0 };

function verdictOf({ passed, imprecise, flagged, scored, judged, special, others }) {
  if (!judged) return others ? "apart" : "untested";
  if (!scored) return "unscored";
  if (flagged) return flagged > special ? "flagged" : "special";
  if (passed === scored) return "supported";
  return passed || imprecise ? "partial" : "missing";
}

function changeOf(tally) {
  if (tally.broken) return `${tally.passed ? "partly " : ""}broken in ${MATRIX.releases[tally.broken]}`;
  return tally.since ? `${verdictOf(tally) === "supported" ? "works" : "better"} since ${MATRIX.releases[tally.since]}` : "";
}

// The rule of analysis/peers.py. Each column's tally is over the slices that all its most widely run peers have,
// and has the number of its other cases, and of those that are wrong or crash.
function talliesOf(slices, columns) {
  const has = (slice, column) => slice[4][column] !== 0;
  const present = columns.filter((column) => slices.some((slice) => has(slice, column)));
  const common = new Map();
  for (const group of new Set(present.map((column) => MATRIX.groups[column]))) {
    const peers = present.filter((column) => MATRIX.groups[column] === group);
    const breadth = Math.max(...peers.map((column) => MATRIX.breadths[column]));
    const widest = peers.filter((column) => MATRIX.breadths[column] === breadth);
    common.set(group, new Set(slices.filter((slice) => widest.every((column) => has(slice, column)))));
  }
  return columns.map((column) => {
    const sum = { ...NO_CASES };
    if (!present.includes(column)) return sum;
    const shared = common.get(MATRIX.groups[column]);
    const hasAll = [...shared].every((slice) => has(slice, column));
    for (const slice of slices) {
      const tally = MATRIX.tallies[slice[4][column]];
      if (hasAll && shared.has(slice)) {
        for (let i = 0; i < COUNTS.length; i++) sum[COUNTS[i]] += tally[i];
        sum.since = Math.max(sum.since, tally[6]);
        sum.broken = Math.max(sum.broken, tally[7]);
      } else {
        sum.others += tally[4];
        sum.flaggedOthers += tally[2];
      }
    }
    return sum;
  });
}

function figureOf({ passed, flagged, scored, flaggedOthers }) {
  return (scored ? `${passed}/${scored}` : "") + (flaggedOthers && !flagged ? "*" : "");
}

function addCells(row) {
  for (const _ of MATRIX.slugs) row.insertCell().append(Object.assign(document.createElement("a"), { tabIndex: -1 }));
}

function show(cell, tally, address) {
  const [verdict, figure] = [verdictOf(tally), figureOf(tally)];
  tallies.set(cell, tally);
  if (cell.className !== verdict) cell.className = verdict;
  if (cell.textContent !== figure) cell.firstChild.textContent = figure;
  cell.firstChild.setAttribute("href", address);
  for (const element of [cell, cell.firstChild]) {
    if (changeOf(tally)) element.dataset.change = changeOf(tally);
    else delete element.dataset.change;
  }
}

function choices(name) {
  return [...form.elements[name].options].map((option) => option.value);
}

// "Resize float16 opset 18 on openvino" is a name and three filters.
function readSearch(text) {
  const opset = text.match(/\bopset[\s=:]*(\d+)\b/i);
  const all = text.replace(opset?.[0] ?? "", " ").split(/[\s,?]+/).filter(Boolean);
  const words = all.filter((word) => all.length === 1 || !FILLERS.test(word));
  const type = words.find((word) => choices("type").includes(word) || /^(b?float|u?int|complex)\d+$/i.test(word));
  const isRunner = (word) => runners.some((runner) => runner.toLowerCase() === word.toLowerCase());
  const runner = runners.filter((name) => words.some((word) => word.toLowerCase() === name.toLowerCase()));
  return { q: words.filter((word) => word !== type && !isRunner(word)).join(" "), type: type?.toLowerCase(), opset: opset?.[1], runner };
}

// Sets the filters that are given, and returns the values that no result has.
function setFilters(values) {
  const unknown = [];
  for (const [name, value] of Object.entries(values).filter(([, value]) => value != null)) {
    if (name === "runner") boxes.forEach((box) => (box.checked = value.length ? value.includes(box.value) : box.checked));
    else if (name === "q" || choices(name).includes(value)) form.elements[name].value = value;
    else unknown.push(`${name} "${value}"`);
  }
  return unknown;
}

function complain(words) {
  Object.assign(document.querySelector("#unknown"), { textContent: words, hidden: !words });
}

function tell(unknown) {
  complain(unknown.length ? `These results have no ${unknown.join(" and no ")}, so the matrix is not filtered by that.` : "");
}

function layOut(columns, isPicked) {
  const kind = (column) => `${MATRIX.roles[column]} ${MATRIX.groups[column]}`;
  const cellsOf = (column) => `.matrix tr:not(.roles) > :nth-child(${column + 2})`;
  const edges = columns.filter((column, place) => place && kind(column) !== kind(columns[place - 1]));
  const rules = [
    ...[...runners.keys()].filter((column) => !isPicked[column]).map((column) => `${cellsOf(column)} { display: none; }`),
    ...edges.map((column) => `${cellsOf(column)} { border-left: var(--rule); }`),
  ].join("");
  if (hiddenColumns.textContent !== rules) hiddenColumns.textContent = rules;
  for (const head of table.querySelectorAll(".roles th")) {
    const count = columns.filter((column) => MATRIX.roles[column] === head.dataset.role).length;
    head.hidden = !count;
    head.style.width = `calc(${count} * (var(--cell) + 2px) - 2px)`;
  }
  table.classList.toggle("many", columns.length > 6);
}

// Ten thousand cells take too long at once, so `count` rows are filled now and the others wait for later turns.
function fill(rows, count, fillRow) {
  clearTimeout(nextTurn);
  rows.forEach(([row], place) => row.classList.toggle("waiting", place >= count));
  rows.slice(0, count).forEach(fillRow);
  table.ariaBusy = rows.length > count;
  if (rows.length > count) nextTurn = setTimeout(fill, 20, rows.slice(count), ROWS_A_TURN, fillRow);
}

function domainOf(name) {
  return Object.hasOwn(MATRIX.domains, name) ? MATRIX.domains[name] : undefined;
}

// ONNX's operators go by their bare names, and any other has its domain in front.
function rowNameOf({ domain, name }) {
  return domainOf(name) === domain ? name : `${domain || "ai.onnx"}.${name}`;
}

// `sums` has the tallies of each of the model's operators that is on show.
function describeModel(sums, columns) {
  const panel = document.querySelector("#model");
  panel.hidden = !model;
  if (!model) return;
  const opsets = [...model.opsets].map(([domain, version]) => `${domain || "ai.onnx"} ${version}`);
  const unknown = [...sums.keys()].filter((name) => domainOf(name) === undefined);
  panel.querySelector("b").textContent = model.name;
  panel.querySelector("span").textContent =
    `uses ${sums.size} operator${sums.size === 1 ? "" : "s"}${opsets.length ? ", at " : ""}${opsets.join(", ")}.` +
    (unknown.length ? ` The suite does not know ${unknown.join(", ")}.` : "");
  const shown = [...sums].filter(([, own]) => own);
  const lines = columns.flatMap((column, place) => {
    if (!["runtime", "importer"].includes(MATRIX.roles[column]) || !shown.length) return [];
    const having = (...verdicts) => shown.filter(([, own]) => verdicts.includes(verdictOf(own[place]))).map(([name]) => name);
    const groups = {
      "No case passes for": having("missing"),
      "Wrong or crashes on some cases of": having("flagged"),
      "No comparable results for": [...having("untested", "apart", "unscored"), ...unknown],
    };
    const said = Object.entries(groups).filter(([, names]) => names.length).map(([words, names]) => `${words} ${names.join(", ")}.`);
    const all = `Passes cases of ${shown.length === sums.size ? "all its operators" : "the operators on show"}.`;
    return [["dt", runners[column]], ["dd", said.join(" ") || all]];
  });
  panel.querySelector("dl").replaceChildren(...lines.map(([tag, textContent]) => Object.assign(document.createElement(tag), { textContent })));
}

async function openModel(file) {
  if (!file) return;
  let read;
  try {
    read = await readModel(file);
  } catch (error) {
    complain(`${file.name} is not an ONNX model, or is damaged. Choose a .onnx file. (${error.message})`);
    return;
  }
  model = read;
  for (const name of ["q", "opset", "type", "domain", "suite", "show"]) form.elements[name].value = "";
  tell(setFilters({ opset: model.opsets.get("")?.toString() }));
  update();
}

function filter() {
  const asked = new FormData(form);
  const [search, chosenOpset, chosenType, domain, suite, scope, shows] = FIELDS.map((name) => asked.get(name) ?? "");
  const { q, opset = chosenOpset, type = chosenType, runner: named } = readSearch(search);
  const words = q.toLowerCase().split(/[\s,]+/).filter(Boolean);
  const picked = named.length ? named : asked.getAll("runner");
  const isPicked = runners.map((runner) => !picked.length || picked.includes(runner));
  const columns = [...runners.keys()].filter((column) => isPicked[column]);
  const isNarrowed = Boolean(q || opset || type || domain || suite);
  const isAsked = ([inSuite, first, last, inType, , isBeside], at) =>
    (suite ? inSuite === suite : !isBeside) && (!type || inType === type) && (!at || (first <= at && at <= last));
  const ofModel = model && new Map(model.operators.map((operator) => [rowNameOf(operator), null]));

  const top = Math.floor(table.parentElement.scrollTop / ROW_HEIGHT);
  const onScreen = Math.ceil((innerHeight - Math.max(table.tHead.getBoundingClientRect().bottom, 0)) / ROW_HEIGHT);
  const shown = [];
  for (const row of table.tBodies[0].rows) {
    const { name } = row.dataset;
    let isShown = (!domain || row.dataset.domain === domain) && (!words.length || words.some((word) => name.toLowerCase().includes(word)));
    isShown &&= !ofModel || ofModel.has(name);
    if (isShown) {
      const ownDomain = domainOf(name);
      const at = ownDomain ? model?.opsets.get(ownDomain) : opset;
      const all = Object.hasOwn(MATRIX.subjects, name) ? MATRIX.subjects[name] : [];
      const fitting = all.filter((slice) => isAsked(slice, at));
      const used = fitting.filter((slice) => slice[6]);
      const slices = scope || !used.length ? fitting : used;
      const sums = talliesOf(slices, columns);
      // Unless runners are picked, one that has no such cases, as an exporter has none of Conv, has no say.
      const said = picked.length || !slices.length ? sums : sums.filter((sum) => sum.judged);
      const figures = said.map((sum) => `${verdictOf(sum)} ${sum.passed}/${sum.scored}`);
      const isInScope = ofModel || scope || used.length || isNarrowed || !HAS_USED;
      ofModel?.set(name, sums);
      isShown = isInScope && (ofModel || slices.length > 0 || !(suite || type || opset)) && SHOWS[shows](said.map(verdictOf), figures);
      row.classList.toggle("unused", !scope && !used.length && slices.length > 0);
      if (isShown) shown.push([row, sums]);
    }
    row.hidden = !isShown;
  }
  layOut(columns, isPicked);
  describeModel(ofModel, columns);
  const carried = new URLSearchParams(Object.entries({ opset, type }).filter(([, value]) => value));
  form.querySelector(".picker span").textContent = picked.length ? picked.join(", ") : "all";
  form.querySelector("output").value = `${shown.length} of ${table.tBodies[0].rows.length}`;
  fill([...shown.slice(top), ...shown.slice(0, top)], Math.max(onScreen, ROWS_A_TURN), ([row, sums]) => {
    if (row.cells.length === 1) addCells(row);
    const link = row.querySelector("a");
    const page = link.getAttribute("href").split("?")[0] + (carried.size ? `?${carried}` : "");
    link.setAttribute("href", page);
    columns.forEach((column, place) => show(row.cells[column + 1], sums[place], `${page}#on-${MATRIX.slugs[column]}`));
  });
}

function update() {
  filter();
  const state = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState({ model }, "", `${location.pathname}${state.size ? "?" : ""}${state}`);
}

const fromUrl = new URLSearchParams(location.search);
for (const box of boxes) box.checked = fromUrl.getAll("runner").includes(box.value);
tell([
  ...setFilters(Object.fromEntries(FIELDS.map((name) => [name, fromUrl.get(name)]))),
  ...setFilters(readSearch(fromUrl.get("q") ?? "")),
  ...fromUrl.getAll("runner").filter((name) => !boxes.some((box) => box.value === name)).map((name) => `runner "${name}"`),
]);
filter();

function describe({ target }) {
  const cell = target.closest("td");
  if (!tallies.has(cell)) return;
  const tally = tallies.get(cell);
  const { passed, flagged, special, scored, others, flaggedOthers } = tally;
  const said = [
    scored ? `${passed} of ${scored} pass, ${flagged} are wrong or crash` : "nothing is counted",
    special && `${special} only on special data`,
    changeOf(tally),
    others && `of ${others} cases that are not compared, ${flaggedOthers} are wrong or crash`,
  ];
  cell.title = `${runners[cell.cellIndex - 1]}: ${said.filter(Boolean).join("; ")}`;
}

table.addEventListener("pointerover", describe);
table.addEventListener("focusin", describe);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", update);
form.elements.q.addEventListener("change", () => {
  tell(setFilters(readSearch(form.elements.q.value)));
  update();
});
form.addEventListener("reset", () => setTimeout(() => { model = undefined; tell([]); update(); }));
document.querySelector("#file").addEventListener("change", ({ target }) => openModel(target.files[0]).then(() => (target.value = "")));
document.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
document.addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  openModel(event.dataTransfer.files[0]);
});
