// Sorts and filters the runs, and ties each row to its curve. The page is complete without it.

const rows = all("#runs tbody tr");
const headings = all("#runs th");
const choices = document.querySelector("#choices");
const collator = new Intl.Collator("en", { numeric: true });

// The state outlives a visit to a report, whether the reader returns by Back or by the report's link.
const storageKey = `logdoctor ${location.pathname}`;
let sorting = null; // A column's index, and 1 or -1.

function compare(one, other) {
  const difference = Number(one) - Number(other);
  return Number.isNaN(difference) ? collator.compare(one, other) : difference;
}

function sortRows() {
  if (!sorting || !headings[sorting.column]) return;
  const { column, direction } = sorting;
  headings.forEach((heading) => heading.removeAttribute("aria-sort"));
  headings[column].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const key = (row) => row.cells[column].dataset.key;
  // Empty cells come last in both directions.
  const sorted = [...rows].sort((a, b) => !key(a) - !key(b) || direction * compare(key(a), key(b)));
  document.querySelector("#runs tbody").append(...sorted);
}

function applyChoices() {
  const chosen = new FormData(choices);
  const words = chosen.get("words").trim().toLowerCase();
  for (const row of rows) {
    row.hidden = !chosen.has(row.dataset.verdict) || !row.textContent.toLowerCase().includes(words);
  }
  document.querySelector("#no-match").hidden = rows.some((row) => !row.hidden);
  for (const figure of all("[data-metric]")) {
    figure.hidden = figure.dataset.metric !== chosen.get("metric") || figure.dataset.axis !== chosen.get("axis");
    all("[data-run]", figure).forEach((shape) => shape.toggleAttribute("hidden", rows[shape.dataset.run].hidden));
    figure.style.setProperty("--strength", 3 / Math.sqrt(all("path[data-run]:not([hidden])", figure).length || 1));
  }
}

function save() {
  const values = [...choices.elements].map(({ name, value, checked }) => [name, { value, checked }]);
  sessionStorage.setItem(storageKey, JSON.stringify({ sorting, values }));
}

function restore() {
  const saved = JSON.parse(sessionStorage.getItem(storageKey));
  if (!saved) return;
  sorting = saved.sorting;
  for (const [name, { value, checked }] of saved.values) {
    const control = choices.elements[name];
    // The page may have been written anew since, with other options.
    const isOffered = !control?.options || [...control.options].some((option) => option.value === value);
    if (control && isOffered) Object.assign(control, { value, checked });
  }
  sortRows();
  applyChoices();
}

function singleOut(event) {
  const run = event.target.closest("[data-run]")?.dataset.run;
  rows.forEach((row) => row.classList.toggle("chosen", row.dataset.run === run));
  for (const overlay of all(".overlay")) {
    const curve = overlay.querySelector(`path[data-run="${run}"]`);
    const [copy, name] = all("path.chosen, .name", overlay);
    overlay.classList.toggle("has-choice", Boolean(curve));
    copy.setAttribute("d", curve?.getAttribute("d") ?? "");
    copy.setAttribute("style", curve?.getAttribute("style") ?? "");
    name.hidden = !curve;
    name.textContent = curve?.textContent ?? "";
  }
}

if (rows.length) {
  headings.forEach((heading, column) => {
    const label = heading.textContent;
    heading.replaceChildren();
    add(heading, "button", {}, label).addEventListener("click", () => {
      sorting = { column, direction: heading.getAttribute("aria-sort") === "ascending" ? -1 : 1 };
      sortRows();
      save();
    });
  });
  choices.addEventListener("submit", (event) => event.preventDefault());
  choices.addEventListener("input", applyChoices);
  choices.addEventListener("input", save);
  for (const type of ["pointerover", "focusin"]) document.body.addEventListener(type, singleOut);
  for (const overlay of all(".overlay")) {
    overlay.addEventListener("click", (event) => rows[event.target.dataset.run]?.querySelector("a").click());
  }
  addEventListener("pageshow", restore);
}
