// The view that a trial's images share: window, zoom, pan and slice, with a log of how the reader changed it.
// It follows window/viewport.py, and is here so that no change of view waits for the network.

/** @import { Arrangement, Box, GreyWindow, Point, Raster, ViewChange } from "./types.js" */
import { centred, sizeAt } from "./boxes.js";
import { clamp } from "./dom.js";

const ZOOM_STEPS = [1 / 16, 1 / 8, 1 / 6, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32];
const WHOLE_FROM = 3; // A fitted zoom of this or more is rounded down, since exact pixels then cost little room.
const DRAGGED_TOOLS = ["window", "pan"];

/** @param {Raster} image @param {{width: number, height: number}} room */
export function fittedZoom({ shape, row_height }, room) {
  const [rows, columns] = shape.slice(-2);
  const zoom = Math.min(room.width / columns, room.height / (rows * row_height));
  return zoom >= WHOLE_FROM ? Math.floor(zoom) : zoom;
}

/** @param {Arrangement} arrangement */
export function sliceCount({ shape }) {
  return shape.length === 3 ? shape[0] : 1;
}

export class Viewport {
  #arrangement;
  #pane;
  #startZoom;
  #startWindow;
  #reportedWindow;
  /** The image, from its pane's top left. */
  #whole;
  #cineMs;
  #cineStep = 1;
  /** @type {number | null} */
  #cineDue = null;
  #unlogged = ["start"];
  /** @type {ViewChange[]} */
  #log = [];
  #loggedSeconds = 0;

  /** @param {Arrangement} arrangement @param {Box} pane @param {number} zoom @param {GreyWindow} window */
  constructor(arrangement, pane, zoom, window) {
    this.#arrangement = arrangement;
    this.#pane = { ...pane, left: 0, top: 0 };
    this.zoom = this.#startZoom = zoom;
    this.window = this.#startWindow = this.#reportedWindow = window;
    this.#whole = this.#centred();
    this.slices = sliceCount(arrangement);
    this.slice = arrangement.start_slice;
    this.#cineMs = arrangement.cine_hz && this.slices > 1 ? 1000 / arrangement.cine_hz : null;
    this.playing = this.#cineMs !== null;
  }

  /** Where the whole image of a pane is on screen. It may reach beyond the pane. @param {Box} pane @returns {Box} */
  wholeIn(pane) {
    return { ...this.#whole, left: pane.left + this.#whole.left, top: pane.top + this.#whole.top };
  }

  /** The place in the image that is in the middle of the view. */
  get middle() {
    const [rows, columns] = this.#arrangement.shape.slice(-2);
    const x = ((this.#pane.width / 2 - this.#whole.left) * columns) / this.#whole.width - 0.5;
    const y = ((this.#pane.height / 2 - this.#whole.top) * rows) / this.#whole.height - 0.5;
    return { x, y, z: this.slice };
  }

  /** The browser's window has changed size. @param {Box} pane @param {number} zoom */
  resize(pane, zoom) {
    if (pane.width === this.#pane.width && pane.height === this.#pane.height && zoom === this.#startZoom) return;
    this.#pane = { ...pane, left: 0, top: 0 };
    this.#startZoom = zoom;
    this.#centreAt(zoom, "start");
  }

  /** @param {GreyWindow} window @param {"window" | "preset"} tool */
  setWindow({ low, high }, tool) {
    this.window = { low, high };
    this.#note(tool);
  }

  /** @param {GreyWindow} window */
  hasWindow({ low, high }) {
    return low === this.window.low && high === this.window.high;
  }

  /** @param {number} right @param {number} down */
  pan(right, down) {
    this.#place(this.#whole.left + right, this.#whole.top + down);
    this.#note("pan");
  }

  /**
   * Go up or down the usual zooms.
   * @param {number} steps
   * @param {Point} about What is here, from a pane's top left, stays here.
   */
  stepZoom(steps, about = this.#paneCentre) {
    const fitted = fittedZoom(this.#arrangement, this.#pane);
    const usual = ZOOM_STEPS.filter((zoom) => zoom > 1.1 * Math.min(fitted, this.#startZoom));
    const zooms = [...new Set([fitted, this.#startZoom, ...usual])].sort((a, b) => a - b);
    const zoom = zooms[clamp(zooms.indexOf(this.zoom) + steps, 0, zooms.length - 1)];
    if (zoom === this.zoom) return;
    const before = this.#whole;
    this.#centreAt(zoom, "zoom");
    if (zoom > fitted) {
      const left = about.x + 0.5 - ((about.x + 0.5 - before.left) * this.#whole.width) / before.width;
      const top = about.y + 0.5 - ((about.y + 0.5 - before.top) * this.#whole.height) / before.height;
      this.#place(Math.round(left), Math.round(top));
    }
  }

  fit() {
    this.#centreAt(fittedZoom(this.#arrangement, this.#pane), "fit");
  }

  /** Go back to the window, zoom and place that the trial started with. The slice stays. */
  reset() {
    this.window = this.#startWindow;
    this.#centreAt(this.#startZoom, "reset");
  }

  /** Stop any cine, and show the nearest slice that there is. @param {number} slice */
  turnTo(slice) {
    this.playing = false;
    const nearest = clamp(slice, 0, this.slices - 1);
    if (nearest === this.slice) return;
    this.slice = nearest;
    this.#note("scroll");
  }

  playOrPause() {
    this.playing = this.#cineMs !== null && !this.playing;
    this.#cineDue = null;
  }

  /** Go to the cine's next slice if it is due. No slice is ever skipped. @param {number} now In milliseconds. */
  play(now) {
    if (!this.playing || this.#cineMs === null) return;
    this.#cineDue ??= now + this.#cineMs;
    if (now + 1 < this.#cineDue) return; // Frames' times are rounded, and one must not be missed for that.
    const next = this.slice + this.#cineStep;
    if (next < 0 || next >= this.slices) this.#cineStep = -this.#cineStep;
    this.slice += this.#cineStep;
    this.#note("cine");
    // After a stall, the slices that follow are not hurried to catch up.
    this.#cineDue = Math.max(this.#cineDue, now - this.#cineMs / 2) + this.#cineMs;
  }

  /**
   * Log the changes that are now on screen. A drag of the window or the place is logged once, when it ends.
   * @param {number} seconds @param {boolean} dragging
   */
  log(seconds, dragging) {
    this.#loggedSeconds = Math.max(seconds, this.#loggedSeconds);
    const { x, y } = this.middle;
    const view = { seconds: this.#loggedSeconds, ...this.window, zoom: this.zoom, x, y, slice: this.slice };
    const unfinished = this.#unlogged.filter((tool) => dragging && DRAGGED_TOOLS.includes(tool));
    for (const tool of this.#unlogged) {
      if (!unfinished.includes(tool)) this.#log.push({ tool, ...view });
    }
    this.#unlogged = unfinished;
  }

  /** What has been logged since the last call. */
  takeLog() {
    const log = this.#log;
    const last = log.at(-1);
    if (last) this.#reportedWindow = { low: last.low, high: last.high };
    this.#log = [];
    return log;
  }

  /** Whether the window has changed since the log was last taken. */
  get hasNewWindow() {
    return !this.hasWindow(this.#reportedWindow);
  }

  get #paneCentre() {
    return { x: Math.floor(this.#pane.width / 2), y: Math.floor(this.#pane.height / 2) };
  }

  /** @param {string} tool */
  #note(tool) {
    if (!this.#unlogged.includes(tool)) this.#unlogged.push(tool);
  }

  #centred() {
    return centred(sizeAt(this.#arrangement, this.zoom), this.#pane);
  }

  /** @param {number} zoom @param {string} tool */
  #centreAt(zoom, tool) {
    this.zoom = zoom;
    this.#whole = this.#centred();
    this.#note(tool);
  }

  /**
   * Any part of the image can be brought to the pane's middle, but the image can't be lost beyond it.
   * @param {number} left @param {number} top
   */
  #place(left, top) {
    const { width, height } = this.#whole;
    const { x, y } = this.#paneCentre;
    this.#whole = { left: clamp(left, x - width + 1, x), top: clamp(top, y - height + 1, y), width, height };
  }
}
