// Filters the matrix, and keeps the filter in the URL. A classic script, since file:// blocks modules.
"use strict";

const form = document.querySelector(".filters");
const rows = [...document.querySelectorAll(".matrix tbody tr")];
const SHOWS = {
  "": () => true,
  tested: (verdicts) => verdicts.some((verdict) => verdict !== "untested"),
  flagged: (verdicts) => verdicts.includes("flagged"),
  everywhere: (verdicts) => verdicts.every((verdict) => verdict === "supported"),
};

function filter() {
  const words = form.q.value.toLowerCase().split(/[\s,]+/).filter(Boolean);
  const shows = SHOWS[form.show.value] ?? SHOWS[""];
  for (const row of rows) {
    const name = row.dataset.name.toLowerCase();
    const verdicts = [...row.querySelectorAll("td")].map((cell) => cell.className);
    row.hidden = !(shows(verdicts) && (!words.length || words.some((word) => name.includes(word))));
  }
  form.querySelector("output").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
}

const asked = new URLSearchParams(location.search);
form.q.value = asked.get("q") ?? "";
form.show.value = asked.get("show") ?? "";
filter();

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  filter();
  const state = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", `${location.pathname}${state.size ? "?" : ""}${state}`);
});
