// Rectangles of the screen, and the conversion between screen and image pixels.

/** @import { Box, Point, Raster } from "./types.js" */

/** @param {Box} box @param {Point} point */
export function holds(box, { x, y }) {
  return box.left <= x && x < box.left + box.width && box.top <= y && y < box.top + box.height;
}

/** @param {Box} one @param {Box} other @returns {Box} */
export function overlap(one, other) {
  const left = Math.max(one.left, other.left);
  const top = Math.max(one.top, other.top);
  const right = Math.min(one.left + one.width, other.left + other.width);
  const bottom = Math.min(one.top + one.height, other.top + other.height);
  return { left, top, width: Math.max(right - left, 0), height: Math.max(bottom - top, 0) };
}

/** @param {Box} box @param {number} margin @returns {Box} */
export function grown({ left, top, width, height }, margin) {
  return { left: left - margin, top: top - margin, width: width + 2 * margin, height: height + 2 * margin };
}

/** @param {Raster} image @param {number} zoom */
export function sizeAt({ shape, row_height }, zoom) {
  const [rows, columns] = shape.slice(-2);
  return { width: Math.max(Math.round(columns * zoom), 1), height: Math.max(Math.round(rows * row_height * zoom), 1) };
}

/** @param {{width: number, height: number}} size @param {Box} within @returns {Box} */
export function centred({ width, height }, within) {
  const left = within.left + Math.floor((within.width - width) / 2);
  return { left, top: within.top + Math.floor((within.height - height) / 2), width, height };
}

/**
 * Where on a canvas a place in an image is. Places count from the centre of the image's first pixel.
 * @param {Point} place @param {Box} whole @param {number[]} shape @returns {Point}
 */
export function toCanvas({ x, y }, whole, shape) {
  const [rows, columns] = shape.slice(-2);
  return { x: whole.left + ((x + 0.5) * whole.width) / columns, y: whole.top + ((y + 0.5) * whole.height) / rows };
}
