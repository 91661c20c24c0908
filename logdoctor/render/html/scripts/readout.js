// Fills the box beside the crosshair with the exact readings and events at its place.

const REACH = 4; // In pixels. What lies this close is listed too, with its own place.
const MOST_AT_ONE_PLACE = 6;

function describe(readout, x, view) {
  const { unit, traces, skipped, saves, restarts, lastGood } = view.data;
  const near = (places) => indicesNear(places, x, view.placeAt(REACH) - view.placeAt(0));
  readout.replaceChildren();
  add(readout, "strong", {}, `${unit} ${x}`);
  const table = add(readout, "table");
  const addRow = (label, value, place, line = "") => {
    const row = add(table, "tr");
    const elsewhere = place === x || (line && unit === "log line") ? "" : `${unit} ${place}`;
    for (const text of [label, value, [elsewhere, line].filter(Boolean).join(", ")]) add(row, "td", {}, text);
    return row;
  };

  for (const trace of traces) {
    const indices = near(trace.x);
    for (const index of indices.slice(0, MOST_AT_ONE_PLACE)) {
      const value = String(trace.value[index]).replace("Infinity", "inf");
      addRow(trace.label, value, trace.x[index], `${trace.source} line ${trace.line[index]}`.trim());
    }
    const more = indices.length - MOST_AT_ONE_PLACE;
    if (more > 0) addRow(trace.label, `${more} more`, trace.x[indices[0]]);
  }
  for (const [name, places] of [["update skipped", skipped], ["restart", restarts]]) {
    near(places).slice(0, 1).forEach((index) => addRow(name, "", places[index]));
  }
  for (const index of near(saves.map((save) => save.x)).slice(0, MOST_AT_ONE_PLACE)) {
    const save = saves[index];
    addRow(save.x === lastGood ? "saved, last good" : "saved", save.path, save.x).className = "save";
  }
}
