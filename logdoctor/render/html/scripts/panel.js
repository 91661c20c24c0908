// Draws one panel for the span in view. It follows render/charts/draw.py, which draws the whole span for print.

const ROW = 18; // Sizes are in pixels.
const PADDING = 8;
const CROSS_SPACING = 9;
const NARROWEST_LABELLED_GAP = 100;
const FEW_READINGS = 60; // Up to this many in view, each gets a dot.
const HELD_OUT_MARKERS = 25;
const FARTHEST_OUTSIDE = 100; // In heights of the panel. Browsers fail to draw a line to 1e300.
const FEWEST_IN_A_TREND = 20;
const MOST_ABOVE_CEILING = 0.1; // A view with a larger share above the ceiling is a look at those very readings.

function drawPanel(box, panel, view) {
  const svg = box.querySelector(":scope > svg");
  svg.replaceChildren();
  const inView = [].concat(...panel.traces.map(({ x, value }) => value.filter((_, index) => view.holds(x[index]))));
  const finite = inView.filter(Number.isFinite);
  const fitting = finite.filter((value) => value <= (panel.ceiling ?? Infinity));
  const isCut = fitting.length < finite.length && fitting.length >= finite.length * (1 - MOST_ABOVE_CEILING);
  const axis = valueAxis(isCut ? fitting : finite, panel);
  const height = svg.clientHeight;
  const top = PADDING + (finite.length < inView.length ? ROW : 0);
  const bottom = height - PADDING;
  const down = (value) => bottom - clamp(axis.share(value), -FARTHEST_OUTSIDE, FARTHEST_OUTSIDE) * (bottom - top);

  drawValueTicks(svg, axis.ticks, down, view);
  const area = drawBackground(svg, view);
  const hasTrend = (trace) => trace.trend?.x.filter(view.holds).length >= FEWEST_IN_A_TREND;
  for (const trace of panel.traces) {
    const group = add(area, "g", { class: `trace style-${trace.style}` });
    const strokes = strokesOf(trace, view, down);
    add(group, "path", { class: hasTrend(trace) ? "band" : "line", d: pathOf(strokes, panel.isLossScale) });
    if (hasTrend(trace)) add(group, "path", { class: "line", d: pathOf(strokesOf(trace.trend, view, down)) });
    else drawMarkers(group, strokes, trace.isHeldOut);
  }
  drawNotFinite(svg, panel.traces, view);
  box.querySelector(".ceiling").hidden = !isCut;
  box.querySelector(".median").hidden = !panel.traces.some(hasTrend);
  box.querySelector("button")?.setAttribute("aria-pressed", panel.isLog);
}

function drawValueTicks(svg, ticks, down, view) {
  const taken = [];
  for (const tick of ticks) {
    const y = down(tick);
    if (taken.some((other) => Math.abs(other - y) < ROW - 3)) continue;
    taken.push(y);
    add(svg, "path", { class: "grid", d: `M${view.gutter} ${y}H${view.width}` });
    drawRowLabel(svg, tickLabel(tick), y, view);
  }
}

function drawRowLabel(svg, text, y, view, kind = "") {
  add(svg, "text", { class: `row-label ${kind}`, x: view.gutter - 6, y }, text);
}

// Draws the gaps, restarts and marks that run through every panel, and returns an area that cuts off what leaves it.
function drawBackground(svg, view) {
  const [width, height] = [view.width - view.gutter, svg.clientHeight];
  const area = add(svg, "svg", { x: view.gutter, width, height, viewBox: `${view.gutter} 0 ${width} ${height}` });
  for (const gap of view.data.gaps) {
    const [left, right] = gap.map((x) => clamp(view.across(x), view.gutter, view.width));
    add(area, "rect", { class: "gap", x: left, width: right - left, height });
    const label = right - left > NARROWEST_LABELLED_GAP ? "not in the log" : "";
    add(area, "text", { class: "gap-label", x: (left + right) / 2, y: ROW / 2 }, label);
  }
  const vertical = (x, kind) => add(area, "path", { class: `vertical ${kind}`, d: `M${view.across(x)} 0V${height}` });
  for (const x of view.data.restarts.filter(view.holds)) vertical(x, "dashed");
  for (const { x, estimated } of view.data.marks) if (view.holds(x)) vertical(x, estimated ? "dashed" : "solid");
  add(area, "path", { class: "baseline", d: `M${view.gutter} ${height - 0.5}H${view.width}` });
  return area;
}

// Returns the unbroken runs of points in view. One more at each end lets the line leave at the edge.
function strokesOf({ x, value, stroke }, view, down) {
  const strokes = [];
  let previous = null;
  x.forEach((place, index) => {
    const before = x[index - 1] ?? place;
    const after = x[index + 1] ?? place;
    const isNear = Math.max(before, place, after) >= view.start && Math.min(before, place, after) <= view.stop;
    if (!isNear || !Number.isFinite(value[index])) return;
    if (previous !== index - 1 || stroke[previous] !== stroke[index]) strokes.push([]);
    strokes.at(-1).push({ x: view.across(place), y: down(value[index]) });
    previous = index;
  });
  return strokes;
}

// A loss scale holds until its next reading, so it is drawn as stairs.
function pathOf(strokes, asStairs = false) {
  const to = ({ x, y }) => (asStairs ? `H${x.toFixed(1)}V${y.toFixed(1)}` : `L${x.toFixed(1)} ${y.toFixed(1)}`);
  return strokes.map((points) => `M${points[0].x} ${points[0].y}${outline(points).map(to).join("")}`).join("");
}

// Returns the points that can be seen: the highest, the lowest and the last in each column of pixels.
function outline(points) {
  const columns = new Map();
  for (const point of points) {
    const pixel = Math.round(point.x);
    if (!columns.has(pixel)) columns.set(pixel, { high: point, low: point, last: point });
    const column = columns.get(pixel);
    if (point.y < column.high.y) column.high = point;
    if (point.y > column.low.y) column.low = point;
    column.last = point;
  }
  const inOrder = (column) => [...new Set(Object.values(column))].sort((a, b) => a.x - b.x);
  return [...columns.values()].flatMap(inOrder);
}

function drawMarkers(group, strokes, isHeldOut) {
  const points = strokes.flat();
  const stride = Math.floor(points.length / HELD_OUT_MARKERS);
  const alone = strokes.filter((stroke) => stroke.length === 1).flat();
  const spaced = isHeldOut ? points.filter((_, index) => index % stride === 0) : [];
  const marked = points.length <= FEW_READINGS ? points : [...outline(alone), ...spaced];
  const shape = isHeldOut ? "m-2 0l2-2l2 2l-2 2z" : "h0";
  const d = marked.map(({ x, y }) => `M${x} ${y}${shape}`).join("");
  add(group, "path", { class: isHeldOut ? "diamonds" : "dots", d });
}

// Draws crosses on a row of their own, over a tinted stretch.
function drawNotFinite(svg, traces, view) {
  const [names, crosses, tinted] = [new Set(), new Map(), new Set()];
  for (const { x, value, stroke } of traces) {
    value.forEach((reading, index) => {
      if (Number.isFinite(reading) || !view.holds(x[index])) return;
      const at = view.across(x[index]);
      const isJoined = stroke[index - 1] === stroke[index] && !Number.isFinite(value[index - 1]);
      const from = Math.round(isJoined ? view.across(Math.max(x[index - 1], view.start)) : at);
      for (let column = from - 1; column <= at; column++) tinted.add(column);
      if (!crosses.has(Math.floor(at / CROSS_SPACING))) crosses.set(Math.floor(at / CROSS_SPACING), at);
      names.add(Number.isNaN(reading) ? "NaN" : "inf");
    });
  }
  if (!names.size) return;
  drawRowLabel(svg, [...names].sort().join(", "), ROW / 2, view, "not-finite");
  add(svg, "path", { class: "tint", d: [...tinted].map((x) => `M${x} 0h1V${svg.clientHeight}h-1z`).join("") });
  const cross = (x) => `M${x - 2.5} ${ROW / 2 - 2.5}l5 5m0-5l-5 5`;
  add(svg, "path", { class: "crosses", d: [...crosses.values()].map(cross).join("") });
}
