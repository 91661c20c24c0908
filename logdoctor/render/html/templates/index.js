"use strict";
// Sorts and filters the runs, and ties each row to its curve. The page is complete without it.

const all = (selector) => [...document.querySelectorAll(selector)];
const rows = all("#runs tbody tr");
const collator = new Intl.Collator("en", { numeric: true });

function sortBy(heading) {
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  all("#runs th").forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const key = (row) => row.cells[heading.cellIndex].dataset.key;
  // Empty cells come last in both directions.
  const sorted = [...rows].sort((a, b) => !key(a) - !key(b) || direction * collator.compare(key(a), key(b)));
  document.querySelector("#runs tbody").append(...sorted);
}

function filter() {
  const verdicts = all(".filters :checked").map((box) => box.value);
  const words = document.querySelector(".filters [type=search]").value.toLowerCase();
  for (const row of rows) {
    row.hidden = !verdicts.includes(row.dataset.verdict) || !row.textContent.toLowerCase().includes(words);
  }
  all(".overlay [data-run]").forEach((shape) => shape.toggleAttribute("hidden", rows[shape.dataset.run].hidden));
  const shown = all(".overlay path[data-run]:not([hidden])").length;
  document.querySelector(".overlay")?.style.setProperty("--strength", 3 / Math.sqrt(shown || 1));
}

function singleOut(event) {
  const run = event.target.closest("[data-run]")?.dataset.run;
  const curve = document.querySelector(`.overlay path[data-run="${run}"]`);
  const name = document.querySelector(".overlay .name");
  document.querySelector(".overlay .chosen").setAttribute("d", curve ? curve.getAttribute("d") : "");
  name.hidden = !curve;
  name.textContent = curve ? curve.textContent : "";
}

for (const heading of all("#runs th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  button.addEventListener("click", () => sortBy(heading));
  heading.append(button);
}
document.querySelector(".filters")?.addEventListener("input", filter);
if (document.querySelector(".overlay")) {
  for (const type of ["pointerover", "focusin"]) document.body.addEventListener(type, singleOut);
  document.querySelector(".overlay").addEventListener("click", (event) => {
    rows[event.target.dataset.run]?.querySelector("a").click();
  });
}
all(".hint").forEach((hint) => (hint.hidden = false));
