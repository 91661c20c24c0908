// Axes that fit whatever is in view. A value axis has `ticks`, and `share(value)`: 0 at the bottom, 1 at the top.

const VALUE_TICKS = 5;
const ZERO_ROW = 0.18; // The share of a log axis that is set aside for 0.
const MOST_DECADES_IN_POWERS_OF_TWO = 8;

// Returns at most about `most` round numbers from `low` to `high`.
function roundNumbers(low, high, most, finest = 0) {
  const rough = Math.max(high / most - low / most, finest);
  const power = 10 ** Math.floor(Math.log10(rough));
  const spacing = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / spacing);
  const candidates = Array.from({ length: most + 1 }, (_, index) => (first + index) * spacing);
  // Rounding turns 0.30000000000000004 into 0.3.
  return candidates.map((number) => Number(number.toPrecision(15))).filter((number) => number <= high);
}

function tickLabel(value) {
  const size = Math.abs(value);
  const isPlain = size === 0 || (size >= 1e-3 && size < 1e6);
  if (isPlain) return String(Number(value.toPrecision(size < 1 ? 5 : 6)));
  return Number(value.toPrecision(3)).toExponential().replace("e+", "e");
}

function extent(values) {
  return [values.reduce((a, b) => Math.min(a, b), Infinity), values.reduce((a, b) => Math.max(a, b), -Infinity)];
}

// Returns the axis on which `warp` is linear. Halving keeps a range from -1e308 to 1e308 finite.
function fitted(warp, low, high, ticks) {
  const [bottom, top] = [warp(low) / 2, warp(high) / 2];
  const share = (value) => (top > bottom ? (warp(value) / 2 - bottom) / (top - bottom) : 0.5);
  return { share, ticks: ticks.length < 2 ? [...new Set([high, low])] : ticks };
}

function valueAxis(values, { isLog, isLossScale }) {
  if (!values.length) return { share: () => 0.5, ticks: [] };
  const [low, high] = extent(values);
  if (!isLog || low === high) {
    const bottom = low > 0 && low < high / 4 ? 0 : low;
    return fitted((value) => value, bottom, high, low === high ? [] : roundNumbers(bottom, high, VALUE_TICKS + 1));
  }
  if (low < 0) return signedLogAxis(values, low, high);
  const positive = logAxis(...extent(values.filter((value) => value > 0)), isLossScale);
  if (low > 0) return positive;
  const share = (value) => (value > 0 ? ZERO_ROW + (1 - ZERO_ROW) * positive.share(value) : 0);
  return { share, ticks: [0, ...positive.ticks] };
}

function logAxis(low, high, isLossScale) {
  const decades = Math.log10(high) - Math.log10(low);
  const powers = (log) => roundNumbers(log(low), log(high), VALUE_TICKS, 1);
  let ticks = powers(Math.log10).map((power) => Number(`1e${power}`));
  if (isLossScale) {
    // Beside 300 decades, 65536 would look like 1, so the highest scale always has a tick.
    ticks = decades < MOST_DECADES_IN_POWERS_OF_TWO ? powers(Math.log2).map((power) => 2 ** power) : ticks;
    ticks.unshift(high);
  } else if (decades < 1) {
    ticks = roundNumbers(low, high, VALUE_TICKS);
  } else if (ticks.length < 3) {
    const between = [ticks[0] / 10, ...ticks].map((tick) => 3 * tick);
    ticks.push(...between.filter((tick) => tick >= low && tick <= high));
  }
  return fitted((value) => Math.log10(Math.max(value, Number.MIN_VALUE)), low, high, ticks);
}

// For values of both signs: linear up to the size of a usual value, and logarithmic beyond.
function signedLogAxis(values, low, high) {
  const sizes = Float64Array.from(values.filter(Boolean), Math.abs).sort();
  const usual = sizes[Math.floor(sizes.length / 3)];
  const decades = (size) => (size > usual ? 1 + Math.log10(size) - Math.log10(usual) : size / usual);
  const warp = (value) => Math.sign(value) * decades(Math.abs(value));
  const ticks = logAxis(usual, sizes.at(-1), false).ticks.flatMap((tick) => [tick, -tick]);
  return fitted(warp, low, high, [0, ...ticks, low, high].filter((tick) => tick >= low && tick <= high));
}
