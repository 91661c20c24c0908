// Draws the strips above and below the panels: the lettered flags, the run's events, and the shared axis.

const CHARACTER_WIDTH = 7;
const FLAG_WIDTH = 21;
const MOST_STEP_TICKS = 10;

// Flags that would overlap stand side by side, each tied to its place by a line. `targets` are their links by letter.
function drawFlags(strip, view, targets) {
  strip.replaceChildren();
  const ties = add(strip, "g");
  const marks = view.data.marks.filter((mark) => view.holds(mark.x)).sort((a, b) => a.x - b.x);
  const room = Math.min(FLAG_WIDTH, view.width / marks.length);
  let free = 0;
  marks.forEach((mark, index) => {
    const at = view.across(mark.x);
    const left = Math.min(Math.max(at - FLAG_WIDTH / 2, free), view.width - room * (marks.length - index));
    const middle = left + (FLAG_WIDTH - 2) / 2;
    free = left + room;
    add(ties, "path", { class: "vertical", d: `M${middle} 20L${at} ${strip.clientHeight}` });
    const link = add(strip, "a", { class: mark.estimated ? "pin estimate" : "pin", href: targets[mark.letter] });
    add(link, "title", {}, `${mark.letter}: ${mark.label}${mark.estimated ? " (an estimate)" : ""}`);
    add(link, "rect", { x: left, y: 1, width: FLAG_WIDTH - 2, height: FLAG_WIDTH - 2, rx: 6 });
    add(link, "text", { x: middle, y: 11 }, mark.letter);
  });
}

function drawEvents(strip, view) {
  const { skipped, saves, restarts, lastGood } = view.data;
  const rows = [
    { name: "skipped", places: skipped, shape: "m-.5-5h1v10h-1z" },
    { name: "saved", places: saves.map((save) => save.x), shape: "m-3-3h6l-3 6z" },
    { name: "restart", places: restarts, shape: "m-3-4v8l7-4z" },
  ].filter((row) => row.places.length);
  strip.replaceChildren();
  strip.style.height = `${rows.length ? rows.length * ROW + PADDING : 0}px`;
  if (rows.length) drawBackground(strip, view);
  rows.forEach(({ name, places, shape }, index) => {
    const y = (index + 0.5) * ROW + PADDING / 2;
    const columns = new Set(places.filter(view.holds).map((x) => Math.round(view.across(x))));
    drawRowLabel(strip, name, y, view);
    add(strip, "path", { class: name, d: [...columns].map((x) => `M${x} ${y}${shape}`).join("") });
    if (name === "saved" && lastGood !== null && view.holds(lastGood)) drawLastGood(strip, y, view);
  });
}

function drawLastGood(strip, y, view) {
  const x = view.across(view.data.lastGood);
  const isOnTheRight = x > (view.gutter + view.width) / 2;
  const beside = isOnTheRight ? { dx: -10, "text-anchor": "end" } : { dx: 10 };
  add(strip, "text", { class: "last-good star", x, y }, "★");
  add(strip, "text", { class: "last-good", x, y, ...beside }, "last good");
}

function drawAxis(strip, view) {
  strip.replaceChildren();
  const labelWidth = String(Math.round(view.stop)).length * CHARACTER_WIDTH;
  const most = clamp(Math.floor((view.width - view.gutter) / (labelWidth + 30)), 2, MOST_STEP_TICKS);
  add(strip, "text", { class: "unit", x: 0, y: 14 }, view.data.unit);
  for (const tick of roundNumbers(view.start, view.stop, most, view.data.unit === "epoch" ? 0 : 1)) {
    const x = view.across(tick);
    add(strip, "path", { class: "baseline", d: `M${x} 0v4` });
    add(strip, "text", { class: "tick", x: Math.min(x, view.width - labelWidth / 2), y: 14 }, tick);
  }
}
