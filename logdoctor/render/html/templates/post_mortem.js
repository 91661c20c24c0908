"use strict";
// A crosshair shared by all charts. The page is complete without it.

function element(parent, tag, text, className) {
  const child = parent.appendChild(document.createElement(tag));
  if (text) child.textContent = text;
  if (className) child.className = className;
  return child;
}

function nearest(values, x) {
  let best = 0;
  values.forEach((value, index) => {
    if (Math.abs(value - x) < Math.abs(values[best] - x)) best = index;
  });
  return best;
}

class Chart {
  constructor(figure) {
    Object.assign(this, JSON.parse(figure.querySelector("script").textContent));
    this.plot = figure.querySelector(".plot");
    this.stops = [...new Set(this.traces.flatMap((trace) => trace.x))].sort((a, b) => a - b);
    this.at = -1;
    this.line = element(this.plot, "div", "", "crosshair");
    this.readout = element(figure, "div", "", "readout");
    this.readout.setAttribute("role", "status");
    this.plot.tabIndex = 0;
    this.hide();
    for (const type of ["pointermove", "pointerdown"]) this.plot.addEventListener(type, (event) => this.point(event));
    this.plot.addEventListener("keydown", (event) => this.press(event));
    this.plot.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hideAll());
    this.plot.addEventListener("blur", hideAll);
  }

  // Where the axis begins and ends, in pixels, in whichever drawing is on show.
  edges() {
    const drawing = [...this.plot.querySelectorAll("[data-left]")].find((each) => each.offsetWidth);
    return [drawing.dataset.left * drawing.offsetWidth, drawing.dataset.right * drawing.offsetWidth];
  }

  pixel(x) {
    const [left, right] = this.edges();
    return left + ((x - this.span[0]) / (this.span[1] - this.span[0])) * (right - left);
  }

  point(event) {
    const [left, right] = this.edges();
    const box = this.plot.getBoundingClientRect();
    const share = (event.clientX - box.left - left) / (right - left);
    this.select(nearest(this.stops, this.span[0] + share * (this.span[1] - this.span[0])), event.clientY - box.top);
  }

  press(event) {
    if (event.key === "Escape") return hideAll();
    const stride = event.shiftKey ? 20 : 1;
    const last = this.stops.length - 1;
    const to = { ArrowLeft: this.at - stride, ArrowRight: this.at + stride, Home: 0, End: last }[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.select(Math.max(0, Math.min(last, to)), Math.max(0, -this.plot.getBoundingClientRect().top) + 30);
  }

  select(index, y) {
    this.at = index;
    const x = this.stops[index];
    hideAll();
    charts.forEach((chart) => chart.cross(x));
    this.describe(x);
    const at = this.pixel(x);
    const { offsetWidth: width, offsetHeight: height } = this.readout;
    const left = at + 14 + width < this.plot.offsetWidth ? at + 14 : at - 14 - width;
    this.readout.style.left = `${Math.max(0, left)}px`;
    this.readout.style.top = `${Math.max(0, Math.min(y + 14, this.plot.offsetHeight - height))}px`;
  }

  cross(x) {
    this.line.hidden = x < this.span[0] || x > this.span[1];
    this.line.style.left = `${this.pixel(x)}px`;
  }

  // A series without a reading right here shows a close one, and says where that is.
  describe(x) {
    this.readout.replaceChildren();
    element(this.readout, "strong", `${this.unit} ${x}`);
    const table = element(this.readout, "table");
    for (const trace of this.traces) {
      const index = nearest(trace.x, x);
      if (Math.abs(trace.x[index] - x) > (this.span[1] - this.span[0]) / 100) continue;
      const row = element(table, "tr");
      const place = trace.x[index] === x || this.unit === "log line" ? "" : `${this.unit} ${trace.x[index]}, `;
      element(row, "td", trace.label);
      element(row, "td", trace.value[index]);
      element(row, "td", `${place}${trace.source} line ${trace.line[index]}`.replace(/\s+/g, " ").trim());
    }
    this.readout.hidden = false;
  }

  hide() {
    this.line.hidden = this.readout.hidden = true;
  }
}

function hideAll() {
  charts.forEach((chart) => chart.hide());
}

const charts = [...document.querySelectorAll(".chart")].map((figure) => new Chart(figure));
document.querySelectorAll(".hint").forEach((hint) => (hint.hidden = false));
addEventListener("resize", hideAll);
