// One canvas behind the whole page, with a pixel for each pixel of the screen itself, at any device pixel ratio.

/** @import { Box, Point } from "./types.js" */
import { byId } from "./dom.js";

const SURROUND = "rgb(64 64 64)";
const MOST_OVERHANG = 100;

export const canvas = /** @type {HTMLCanvasElement} */ (byId("surface"));
// The canvas stays in main memory, so that what is read back is what is shown, whatever the graphics card.
const options = { alpha: false, willReadFrequently: true };
export const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", options));

/**
 * A length that covers the window, and if it can is whole both in the page's pixels and in the screen's, so that
 * however the browser rounds, it has no reason to stretch the canvas.
 * @param {number} pageLength
 */
function coveringLength(pageLength) {
  for (let length = pageLength; length <= pageLength + MOST_OVERHANG; length++) {
    const screenLength = length * devicePixelRatio;
    if (Math.abs(screenLength - Math.round(screenLength)) < 1e-3) return Math.round(screenLength);
  }
  return Math.ceil(pageLength * devicePixelRatio);
}

export function fitSurface() {
  canvas.width = coveringLength(innerWidth);
  canvas.height = coveringLength(innerHeight);
  canvas.style.width = `${canvas.width / devicePixelRatio}px`;
  canvas.style.height = `${canvas.height / devicePixelRatio}px`;
  clearSurface();
}

export function clearSurface() {
  context.fillStyle = SURROUND;
  context.fillRect(0, 0, canvas.width, canvas.height);
}

/** Whether all 256 grey levels, drawn at an odd size in each corner, are read back as they were drawn. */
export function keepsPixels() {
  const tile = new ImageData(19, 15);
  tile.data.forEach((_, index) => (tile.data[index] = index % 4 === 3 ? 255 : ((index >> 2) * 37) % 256));
  let isExact = true;
  for (const left of [0, canvas.width - tile.width]) {
    for (const top of [0, canvas.height - tile.height]) {
      context.putImageData(tile, left, top);
      const seen = context.getImageData(left, top, tile.width, tile.height).data;
      isExact &&= seen.every((level, index) => level === tile.data[index]);
    }
  }
  clearSurface();
  return isExact;
}

/** Whether a pinch has magnified the page, which resamples it. */
export function isPinched() {
  return Math.abs((visualViewport?.scale ?? 1) - 1) > 0.001;
}

/** Call back whenever the window's size or its pixel ratio changes. @param {() => void} onChange */
export function watchSurface(onChange) {
  function watchRatio() {
    const changed = () => {
      watchRatio();
      onChange();
    };
    matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", changed, { once: true });
  }
  watchRatio();
  (visualViewport ?? window).addEventListener("resize", onChange);
}

/** A length in the page's pixels, in the screen's. @param {number} length */
export function scaled(length) {
  return Math.round(length * devicePixelRatio);
}

/** The height of the page's ordinary type, times a factor, in the screen's pixels. @param {number} factor */
export function rem(factor) {
  return scaled(factor * parseFloat(getComputedStyle(document.documentElement).fontSize));
}

/** The screen pixel that the pointer is on. @param {MouseEvent} event @returns {Point} */
export function pointOf(event) {
  // The ratio can put a whole pixel a hair short of itself.
  return {
    x: Math.floor(event.clientX * devicePixelRatio + 0.01),
    y: Math.floor(event.clientY * devicePixelRatio + 0.01),
  };
}

/** @param {Element} part @returns {Box} */
export function boxOf(part) {
  const { left, top, width, height } = part.getBoundingClientRect();
  return { left: scaled(left), top: scaled(top), width: scaled(width), height: scaled(height) };
}

/** Put an element over a part of the canvas, or hide it. @param {HTMLElement} part @param {Box | null} box */
export function putAt(part, box) {
  part.hidden = !box;
  for (const [side, length] of Object.entries(box ?? {}))
    part.style.setProperty(side, `${length / devicePixelRatio}px`);
}

export function toggleFullScreen() {
  if (document.fullscreenElement) document.exitFullscreen();
  else document.documentElement.requestFullscreen();
}
