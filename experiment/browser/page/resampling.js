// From an image's values to the grey levels of the screen pixels that show it, by the same rules as in the window.
// At a whole zoom each image pixel is a solid block. Other enlargements are linear, and shrinking is cubic.
// The browser's own scaling is never used, since it differs from one browser to the next.

/** @import { Box, GreyWindow } from "./types.js" */
import { clamp } from "./dom.js";

/** @typedef {Uint8Array | Float32Array} Values Bytes are grey levels already, and no window applies to them. */
/** @typedef {{values: Values, columns: number, rows: number}} Plane */

const OPAQUE = 0xff << 24;
const GREY = 0x010101;
// Interpolation is in whole numbers, which is far quicker. Between its two passes, a grey level has finer steps.
const WEIGHT_BITS = 14;
const FINE_BITS = 8;
const UNEVEN_ROWS_FROM = 3; // As in screens.py.

export class Resampler {
  #values;
  #plane;
  #shrunk = { key: "", values: new Float32Array(0) };
  /** Drawn over again for each view, since fresh memory for every frame is slow. */
  #pixels = new ImageData(1, 1);
  #drawnView = "";

  /** @param {Values} values @param {number[]} shape */
  constructor(values, shape) {
    this.#values = values;
    this.#plane = shape.slice(-2);
  }

  /**
   * The screen's pixels for the `visible` part of an image that takes up `whole`. They last until the next call.
   * @param {Box} whole @param {Box} visible @param {number} slice @param {GreyWindow} window
   */
  pixels(whole, visible, slice, window) {
    const part = { ...visible, left: visible.left - whole.left, top: visible.top - whole.top };
    const view = JSON.stringify([whole.width, whole.height, part, slice, window]);
    if (this.#pixels.width !== part.width || this.#pixels.height !== part.height) {
      this.#pixels = new ImageData(part.width, part.height);
    }
    if (view !== this.#drawnView) {
      const greyWindow = this.#values instanceof Uint8Array ? { low: 0, high: 255 } : window;
      enlarge(this.#planeNoLargerThan(whole, slice), whole, part, greyWindow, this.#pixels);
      this.#drawnView = view;
    }
    return this.#pixels;
  }

  /** @param {Box} whole @param {number} slice @returns {Plane} */
  #planeNoLargerThan(whole, slice) {
    const [rows, columns] = this.#plane;
    const values = this.#values.subarray(slice * rows * columns, (slice + 1) * rows * columns);
    if (whole.width >= columns && whole.height >= rows) return { values, columns, rows };
    const key = `${slice} ${whole.width} ${whole.height}`;
    if (this.#shrunk.key !== key) this.#shrunk = { key, values: shrunk(values, columns, rows, whole) };
    return { values: this.#shrunk.values, columns: whole.width, rows: whole.height };
  }
}

/**
 * For each screen pixel along one axis: the image pixel at or before it, and the weight of the next.
 * @param {number} start @param {number} count @param {number} length @param {number} shownLength
 * @param {boolean} isWholeZoom
 */
function neighbours(start, count, length, shownLength, isWholeZoom) {
  const before = new Int32Array(count);
  const weights = new Int32Array(count);
  for (let index = 0; index < count; index++) {
    const centre = ((start + index + 0.5) * length) / shownLength;
    const place = isWholeZoom ? Math.floor(centre) : clamp(centre - 0.5, 0, length - 1);
    before[index] = Math.floor(place);
    weights[index] = Math.round((place - before[index]) * 2 ** WEIGHT_BITS);
  }
  return { before, weights };
}

/** @param {number} grey @param {number} next @param {number} weight */
function between(grey, next, weight) {
  return grey + (((next - grey) * weight) >> WEIGHT_BITS);
}

/**
 * Only the image pixels that are in view are windowed. They are stretched across, and then down.
 * @param {Plane} plane @param {Box} whole @param {Box} part @param {GreyWindow} window @param {ImageData} pixels
 */
function enlarge({ values, columns, rows }, whole, part, window, pixels) {
  const hasSolidRows = whole.height % rows === 0 || whole.height >= UNEVEN_ROWS_FROM * rows;
  const isWholeZoom = whole.width % columns === 0 && hasSolidRows;
  const across = neighbours(part.left, part.width, columns, whole.width, isWholeZoom);
  const down = neighbours(part.top, part.height, rows, whole.height, isWholeZoom);
  const [left, top] = [across.before[0], down.before[0]];
  const width = across.before[part.width - 1] - left + 2;
  const region = { left, top, width, height: down.before[part.height - 1] - top + 2 };
  stretchDown(stretchedAcross(windowed(values, columns, region, window), region, across), down, pixels);
}

/** @param {Uint8ClampedArray} greys @param {Box} region @param {ReturnType<typeof neighbours>} across */
function stretchedAcross(greys, region, { before, weights }) {
  const width = before.length;
  const stretched = new Uint16Array(width * region.height);
  for (let y = 0; y < region.height; y++) {
    const from = y * region.width - region.left;
    const to = y * width;
    for (let x = 0; x < width; x++) {
      const at = from + before[x];
      stretched[to + x] = between(greys[at] << FINE_BITS, greys[at + 1] << FINE_BITS, weights[x]);
    }
  }
  return stretched;
}

/** @param {Uint16Array} greys @param {ReturnType<typeof neighbours>} down @param {ImageData} pixels */
function stretchDown(greys, { before, weights }, { data, width, height }) {
  const colours = new Int32Array(data.buffer);
  for (let y = 0; y < height; y++) {
    const from = (before[y] - before[0]) * width;
    const [upper, lower] = [greys.subarray(from), greys.subarray(from + width)];
    blendRows(upper, lower, weights[y], colours.subarray(y * width, (y + 1) * width));
  }
}

/** @param {Uint16Array} upper @param {Uint16Array} lower @param {number} weight @param {Int32Array} colours */
function blendRows(upper, lower, weight, colours) {
  for (let x = 0; x < colours.length; x++) {
    const grey = (between(upper[x], lower[x], weight) + (1 << (FINE_BITS - 1))) >> FINE_BITS;
    colours[x] = OPAQUE | (GREY * grey);
  }
}

/**
 * The grey levels of a region. A clamped array clips, and rounds halves to even, exactly as `Window.grey` does.
 * The region may reach one pixel past the image, where its levels are given no weight.
 * @param {Values} plane @param {number} columns @param {Box} region @param {GreyWindow} window
 */
function windowed(plane, columns, region, { low, high }) {
  const greys = new Uint8ClampedArray(region.width * region.height);
  const gain = 255 / (high - low);
  const width = Math.min(region.width, columns - region.left);
  const height = Math.min(region.height, plane.length / columns - region.top);
  for (let y = 0; y < height; y++) {
    const from = (region.top + y) * columns + region.left;
    const to = y * region.width;
    for (let x = 0; x < width; x++) greys[to + x] = (plane[from + x] - low) * gain;
  }
  return greys;
}

/** Keys's cubic, with a = -1/2. @param {number} distance */
function cubic(distance) {
  const d = Math.abs(distance);
  if (d < 1) return (1.5 * d - 2.5) * d * d + 1;
  return d < 2 ? ((-0.5 * d + 2.5) * d - 4) * d + 2 : 0;
}

/**
 * For each pixel of a shrunken axis, the weights of the image's pixels from `first` on. The filter widens as the
 * image shrinks, so that every pixel counts.
 * @param {number} length @param {number} shownLength
 */
function filters(length, shownLength) {
  const step = length / shownLength;
  const spread = Math.max(step, 1);
  return Array.from({ length: shownLength }, (_, index) => {
    const centre = (index + 0.5) * step;
    const first = Math.max(Math.floor(centre - 2 * spread + 0.5), 0);
    const stop = Math.min(Math.floor(centre + 2 * spread + 0.5), length);
    const weights = Float64Array.from({ length: stop - first }, (_, tap) =>
      cubic((first + tap + 0.5 - centre) / spread),
    );
    const total = weights.reduce((sum, weight) => sum + weight);
    return { first, weights: weights.map((weight) => weight / total) };
  });
}

/** @param {Values} plane @param {number} columns @param {number} rows @param {Box} size */
function shrunk(plane, columns, rows, size) {
  const values = new Float32Array(size.width * size.height);
  const across = filters(columns, size.width);
  const line = new Float64Array(columns);
  filters(rows, size.height).forEach((down, y) => {
    line.fill(0);
    down.weights.forEach((weight, tap) => {
      const from = (down.first + tap) * columns;
      for (let x = 0; x < columns; x++) line[x] += weight * plane[from + x];
    });
    for (let x = 0; x < size.width; x++) {
      const { first, weights } = across[x];
      let sum = 0;
      for (let tap = 0; tap < weights.length; tap++) sum += weights[tap] * line[first + tap];
      values[y * size.width + x] = sum;
    }
  });
  return values;
}
