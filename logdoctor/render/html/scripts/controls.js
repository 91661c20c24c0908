// Turns the mouse, touch, keys and buttons into calls on a chart.

const SHORTEST_DRAG = 8; // In pixels. Anything less is a click or a tap.
const LONG_STRIDE = 20;

function listenToPointer(chart) {
  const { plot, selection } = chart;
  const inPlot = (event) => {
    const box = plot.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  };
  const isOnControl = (event) => event.target.closest("a, button");
  let dragStart = null;
  const endDrag = () => {
    dragStart = null;
    selection.hidden = true;
  };

  plot.addEventListener("pointerdown", (event) => {
    if (event.button || !event.isPrimary || isOnControl(event)) return;
    dragStart = inPlot(event).x;
    plot.setPointerCapture(event.pointerId);
    chart.pointAt(inPlot(event));
  });
  plot.addEventListener("pointermove", (event) => {
    const at = inPlot(event);
    if (isOnControl(event)) hideCrosshairs();
    else chart.pointAt(at);
    if (dragStart === null) return;
    const end = clamp(at.x, 0, plot.clientWidth);
    selection.hidden = Math.abs(end - dragStart) < SHORTEST_DRAG;
    selection.style.left = `${Math.min(end, dragStart)}px`;
    selection.style.width = `${Math.abs(end - dragStart)}px`;
  });
  plot.addEventListener("pointerup", (event) => {
    if (!selection.hidden) {
      const ends = [dragStart, inPlot(event).x].map(chart.view.placeAt).map((x) => clamp(x, chart.start, chart.stop));
      zoomAll(Math.min(...ends), Math.max(...ends));
    }
    endDrag();
  });
  plot.addEventListener("pointercancel", endDrag);
  plot.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hideCrosshairs());
  plot.addEventListener("dblclick", (event) => isOnControl(event) || resetAll());
  plot.addEventListener("blur", hideCrosshairs);
}

function listenToKeysAndButtons(chart) {
  const actions = {
    ArrowLeft: (stride) => chart.moveBy(-stride),
    ArrowRight: (stride) => chart.moveBy(stride),
    Home: () => chart.moveTo(chart.stopsInView[0]),
    End: () => chart.moveTo(chart.stopsInView.at(-1)),
    "+": () => chart.zoomBy(1 / 2),
    "=": () => chart.zoomBy(1 / 2),
    "-": () => chart.zoomBy(2),
    "[": () => chart.panBy(-1 / 2),
    "]": () => chart.panBy(1 / 2),
    0: resetAll,
    Escape: hideCrosshairs,
  };
  chart.plot.addEventListener("keydown", (event) => {
    if (!actions[event.key] || event.ctrlKey || event.altKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key](event.shiftKey ? LONG_STRIDE : 1);
  });
  for (const button of all("[data-key]", chart.figure)) button.addEventListener("click", actions[button.dataset.key]);
  all(".panel", chart.figure).forEach((box, index) => {
    const panel = chart.data.panels[index];
    box.querySelector("button")?.addEventListener("click", () => {
      panel.isLog = !panel.isLog;
      drawPanel(box, panel, chart.view);
    });
  });
}
