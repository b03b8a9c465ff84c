// Small pictures of the signal alone: with the instructions, beside the images, and beside a slider of contrast.

/** @import { Box, Example } from "./types.js" */
import { centred, overlap, sizeAt, toCanvas } from "./boxes.js";
import { element } from "./dom.js";
import { COLOURS, drawMarker } from "./drawing.js";
import { Resampler } from "./resampling.js";
import { scaled } from "./surface.js";

/**
 * Draw an example in the middle of a place, cut to it, and return the pixels that it took.
 * @param {CanvasRenderingContext2D} context @param {Example} example @param {Box} place @param {number} zoom
 */
export function drawExample(context, { picture, greys, outline }, place, zoom) {
  const whole = centred(sizeAt(picture, zoom), place);
  const visible = overlap(whole, place);
  const levels = Uint8Array.from(atob(greys), (letter) => letter.charCodeAt(0));
  const pixels = new Resampler(levels, picture.shape).pixels(whole, visible, 0, { low: 0, high: 255 });
  context.putImageData(pixels, visible.left, visible.top);
  if (outline) {
    const marker = { radius: outline.radius * zoom, arm: scaled(10), colour: COLOURS.mark };
    drawMarker(context, outline, (place) => toCanvas(place, whole, picture.shape), marker);
  }
  return visible;
}

/** An example on a canvas of its own, at the size that it first has in a trial. @param {Example} example */
export function exampleCanvas(example, zoom = example.picture.zoom) {
  const canvas = element("canvas", "example");
  const { width, height } = Object.assign(canvas, sizeAt(example.picture, example.picture.zoom));
  canvas.style.width = `${width / devicePixelRatio}px`;
  canvas.style.height = `${height / devicePixelRatio}px`;
  const context = canvas.getContext("2d");
  if (context && example.greys) drawExample(context, example, { left: 0, top: 0, width, height }, zoom);
  return canvas;
}
