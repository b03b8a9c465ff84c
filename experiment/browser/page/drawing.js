// Lines and words on a canvas, in colours that people with any kind of colour vision can tell apart.

/** @import { Box, Outline, Point } from "./types.js" */
import { grown } from "./boxes.js";
import { scaled } from "./surface.js";

export const COLOURS = {
  bar: "rgb(32 35 41)",
  ink: "rgb(232 233 236)",
  dim: "rgb(178 181 188)",
  track: "rgb(122 125 132)",
  chosen: "rgb(86 180 233)",
  mark: "rgb(240 228 66)",
  otherMark: "rgb(230 159 0)",
  truth: "rgb(0 200 150)",
};
const ARMS = [
  { right: 1, down: 0 },
  { right: -1, down: 0 },
  { right: 0, down: 1 },
  { right: 0, down: -1 },
];

/**
 * A line around a box, which touches none of its pixels.
 * @param {CanvasRenderingContext2D} context @param {Box} box @param {string} colour
 * @param {number} gap @param {number} line
 */
export function drawFrame(context, box, colour, gap, line) {
  const { left, top, width, height } = grown(box, gap + line / 2);
  context.strokeStyle = colour;
  context.lineWidth = line;
  context.strokeRect(left, top, width, height);
}

/**
 * An outline's ring and lines, and a cross that is open in the middle so that it hides nothing that was marked.
 * @param {CanvasRenderingContext2D} context @param {Outline} outline
 * @param {(place: Point) => Point} onCanvas
 * @param {{radius: number, arm: number, colour: string, dashed?: boolean}} marker
 */
export function drawMarker(context, outline, onCanvas, { radius, arm, colour, dashed = false }) {
  const { x, y } = onCanvas(outline.position);
  context.save();
  context.setLineDash(dashed ? [scaled(4), scaled(4)] : []);
  context.beginPath();
  if (radius && outline.is_round) context.arc(x, y, radius, 0, 2 * Math.PI);
  for (const [first, ...rest] of outline.lines.map((line) => line.map(onCanvas))) {
    context.moveTo(first.x, first.y);
    for (const point of rest) context.lineTo(point.x, point.y);
  }
  for (const { right, down } of arm ? ARMS : []) {
    context.moveTo(x + 0.4 * arm * right, y + 0.4 * arm * down);
    context.lineTo(x + arm * right, y + arm * down);
  }
  // A dark edge keeps it visible on a bright lesion.
  const line = Math.max(scaled(1.5), 2);
  Object.assign(context, { strokeStyle: "rgb(0 0 0 / 45%)", lineWidth: line + 2 }).stroke();
  Object.assign(context, { strokeStyle: colour, lineWidth: line }).stroke();
  context.restore();
}

/** @param {CanvasRenderingContext2D} context @param {number} size */
export function useType(context, size) {
  context.font = `${size}px ${getComputedStyle(document.body).fontFamily}`;
  context.textAlign = "center";
  context.textBaseline = "middle";
}

/**
 * Lines of text, the first of them centred on a point.
 * @param {CanvasRenderingContext2D} context @param {string} words @param {Point} centre
 * @param {number} size @param {string} colour @param {number} [widest]
 */
export function drawText(context, words, { x, y }, size, colour, widest) {
  useType(context, size);
  context.fillStyle = colour;
  words.split("\n").forEach((line, number) => context.fillText(line, x, y + 1.3 * size * number, widest));
}
