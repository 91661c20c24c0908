// Unpacks a chart's data, as figures.py wrote it, and looks readings up.

const PLACE_DECIMALS = 4;

async function unpack(json) {
  const data = JSON.parse(json);
  const bytes = Uint8Array.from(atob(data.packed), (character) => character.charCodeAt(0));
  const text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
  const columns = text.split("\n").map((line) => (line ? line.split(",").map(Number) : []));
  data.skipped = runningSums(columns.shift());
  data.traces = data.panels.flatMap((panel) => panel.traces);
  for (const trace of data.traces) {
    [trace.x, trace.line, trace.stroke] = columns.splice(0, 3).map(runningSums);
    trace.value = columns.shift();
  }
  const events = [data.skipped, data.restarts, data.saves.map((save) => save.x)];
  const places = [...data.traces.map((trace) => trace.x), ...events].flat();
  // Every place at which the crosshair can stand, in order.
  data.stops = Float64Array.from(new Set(places)).sort();
  return data;
}

// Rounding keeps the same fraction of an epoch equal in every trace.
function runningSums(differences) {
  let sum = 0;
  return differences.map((difference) => {
    sum += difference;
    return Number.isInteger(sum) ? sum : Number(sum.toFixed(PLACE_DECIMALS));
  });
}

// This runs over every reading at each move of the pointer, so it is a plain loop.
function nearestIndex(places, x) {
  let best = 0;
  for (let index = 1; index < places.length; index++) {
    if (Math.abs(places[index] - x) < Math.abs(places[best] - x)) best = index;
  }
  return best;
}

// Returns the indices of all that lies at the place nearest to `x`, or none if that is farther than `reach`.
function indicesNear(places, x, reach) {
  const first = nearestIndex(places, x);
  const indices = [];
  if (!places.length || Math.abs(places[first] - x) > reach) return indices;
  for (let index = first; index >= 0; index = places.indexOf(places[first], index + 1)) indices.push(index);
  return indices;
}
