// Puts charts that can be explored in the place of the drawn ones. All of them share the zoom and the crosshair.

const GUTTER = 62; // In pixels, for the labels of values.
const INSET = 10;
const FEWEST_INTERVALS_IN_VIEW = 4;
const READOUT_DISTANCE = 14;

const charts = [];

class Chart {
  constructor(figure, data) {
    Object.assign(this, { figure, data });
    const [first, last] = data.span;
    this.whole = last > first ? [first, last] : [first - 1, last + 1];
    [this.start, this.stop] = this.whole;
    const intervals = data.stops.slice(1).map((x, index) => x - data.stops[index]).sort();
    this.narrowest = FEWEST_INTERVALS_IN_VIEW * (intervals[Math.floor(intervals.length / 2)] ?? 1);
    this.at = null; // The crosshair's place.
    for (const part of ["plot", "crosshair", "selection", "readout"]) this[part] = figure.querySelector(`.${part}`);
    this.targets = JSON.parse(figure.dataset.targets);
    figure.classList.add("is-live");
    listenToPointer(this);
    listenToKeysAndButtons(this);
    this.draw();
    new ResizeObserver(() => this.plot.clientWidth === this.view.width || this.draw()).observe(figure);
  }

  draw() {
    const { data, start, stop, figure } = this;
    const width = this.plot.clientWidth;
    const pixelsPerUnit = (width - GUTTER - 2 * INSET) / (stop - start);
    this.view = {
      data, start, stop, width, gutter: GUTTER,
      holds: (x) => x >= start && x <= stop,
      across: (x) => GUTTER + INSET + (x - start) * pixelsPerUnit,
      placeAt: (pixel) => start + (pixel - GUTTER - INSET) / pixelsPerUnit,
    };
    this.stopsInView = data.stops.filter(this.view.holds);
    if (!width) return; // It is hidden, as in print.
    all(".flags", figure).forEach((strip) => drawFlags(strip, this.view, this.targets));
    all(".panel", figure).forEach((box, index) => drawPanel(box, data.panels[index], this.view));
    all(".axis", figure).forEach((strip) => drawAxis(strip, this.view));
    drawEvents(figure.querySelector(".events"), this.view);
    const [first, last] = this.whole;
    const isZoomed = start > first || stop < last;
    all(".when-zoomed", figure).forEach((button) => button.setAttribute("aria-disabled", !isZoomed));
    const range = isZoomed ? `${data.unit}s ${Math.ceil(start)}–${Math.floor(stop)}` : "Drag across a chart to zoom";
    figure.querySelector(".range").textContent = range;
  }

  // Shows a span, moved to lie within the chart. A close-up that has nothing of it shows all that it has.
  show(start, stop) {
    const [first, last] = this.whole;
    const isOutside = start > last || stop < first;
    const width = Math.min(isOutside ? Infinity : Math.max(stop - start, this.narrowest), last - first);
    this.start = clamp((start + stop - width) / 2, first, last - width);
    this.stop = this.start === last - width ? last : this.start + width;
    this.draw();
  }

  // Zooms around the crosshair, or else around the middle.
  zoomBy(factor) {
    const at = this.crosshair.hidden ? null : this.at;
    const half = Math.max((this.stop - this.start) * factor, this.narrowest) / 2;
    const middle = at ?? (this.start + this.stop) / 2;
    this.show(middle - half, middle + half);
    zoomAll(this.start, this.stop);
    if (at !== null) this.moveTo(at);
  }

  panBy(share) {
    const [first, last] = this.whole;
    const shift = clamp((this.stop - this.start) * share, first - this.start, last - this.stop);
    zoomAll(this.start + shift, this.stop + shift);
  }

  pointAt({ x, y }) {
    this.moveTo(this.stopsInView[nearestIndex(this.stopsInView, this.view.placeAt(x))], y);
  }

  // Moves the crosshair by a number of readings. The view follows it over the edge.
  moveBy(count) {
    const { stops } = this.data;
    if (this.at === null || !this.view.holds(this.at)) return this.moveTo(this.stopsInView[0]);
    const x = stops[clamp(stops.indexOf(this.at) + count, 0, stops.length - 1)];
    const half = (this.stop - this.start) / 2;
    if (!this.view.holds(x)) zoomAll(x - half, x + half);
    this.moveTo(x);
  }

  // Puts the crosshair on a place, if there is one, and the readout beside it at the height `y`.
  moveTo(x, y = Math.max(0, -this.plot.getBoundingClientRect().top) + 40) {
    hideCrosshairs();
    if (x === undefined) return;
    this.at = x;
    for (const { crosshair, view } of charts) {
      crosshair.hidden = !view.holds(x);
      crosshair.style.left = `${view.across(x)}px`;
    }
    describe(this.readout, x, this.view);
    this.readout.hidden = false;
    const { offsetWidth: width, offsetHeight: height, style } = this.readout;
    const right = this.view.across(x) + READOUT_DISTANCE;
    style.left = `${right + width < this.view.width ? right : Math.max(0, right - 2 * READOUT_DISTANCE - width)}px`;
    style.top = `${clamp(y + READOUT_DISTANCE, 0, this.plot.offsetHeight - height)}px`;
  }
}

function hideCrosshairs() {
  for (const chart of charts) chart.crosshair.hidden = chart.readout.hidden = true;
}

function zoomAll(start, stop) {
  hideCrosshairs();
  charts.forEach((chart) => chart.show(start, stop));
}

function resetAll() {
  hideCrosshairs();
  charts.forEach((chart) => chart.show(...chart.whole));
}

addEventListener("resize", hideCrosshairs);
all(".chart").forEach(async (figure) => {
  const data = await unpack(figure.querySelector("script").textContent);
  charts.push(new Chart(figure, data));
});
