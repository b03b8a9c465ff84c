// What goes on the canvas: the images, their frames and cues, the reference, the reader's marks and the truth.

/** @import { Box, Outline, Point } from "./types.js" */
/** @import { Stage } from "./stage.js" */
import { holds, overlap, toCanvas } from "./boxes.js";
import { clamp } from "./dom.js";
import { COLOURS, drawFrame, drawMarker, drawText, useType } from "./drawing.js";
import { drawExample } from "./examples.js";
import { clearSurface, context, rem, scaled } from "./surface.js";

const CUE_LENGTH = 10;

/** @param {Stage} stage */
export function paintStage(stage) {
  const { screen, layout } = stage;
  paintImages(stage, new Map(layout.panes.entries()), stage.images.length > 0);
  if (screen.choice !== null) drawFrame(context, layout.panes[screen.choice], COLOURS.chosen, 4, 4);
  paintMarks(stage);
  if (screen.kind === "feedback") {
    for (const { image, outline, label } of screen.truth) {
      drawFrame(context, layout.panes[image], COLOURS.truth, 9, 3);
      if (outline)
        paintOutline(stage, image, outline, { colour: COLOURS.truth, cross: !outline.radius, label, side: -1 });
    }
  } else if (screen.reference) {
    const taken = drawExample(context, screen.reference, layout.reference, stage.viewport.zoom);
    const under = { x: taken.left + taken.width / 2, y: taken.top + taken.height + rem(0.9) };
    drawText(context, screen.reference.label, under, rem(0.8), COLOURS.dim, layout.reference.width + 64);
  }
}

/**
 * Clear the canvas, and draw each image in its pane, or only the panes' frames.
 * @param {Stage} stage @param {Map<number, Box>} panes @param {boolean} isShown
 */
export function paintImages(stage, panes, isShown) {
  const { tools, in_turn } = stage.arrangement;
  clearSurface();
  for (const [image, pane] of panes) {
    if (isShown) {
      const { pixels, visible } = imagePixels(stage, image, pane);
      context.putImageData(pixels, visible.left, visible.top);
    }
    if (!isShown || tools.includes("zoom") || tools.includes("pan")) drawFrame(context, pane, COLOURS.track, 0, 1);
    paintCues(stage, pane);
    if (panes.size > 2 || (panes.size === 2 && in_turn)) {
      const size = Math.min(rem(1.15), 28);
      drawText(context, String(image + 1), { x: pane.left - 12 - size / 3, y: pane.top + size / 2 }, size, COLOURS.dim);
    }
  }
}

/** They are kept until the view changes. @param {Stage} stage @param {number} image @param {Box} pane */
export function imagePixels({ viewport, images }, image, pane) {
  const whole = viewport.wholeIn(pane);
  const visible = overlap(whole, pane);
  return { pixels: images[image].pixels(whole, visible, viewport.slice, viewport.window), visible };
}

/** Ticks outside the pane, which point to where the signal can be. @param {Stage} stage @param {Box} pane */
function paintCues({ arrangement, viewport }, pane) {
  context.fillStyle = COLOURS.ink;
  for (const cue of arrangement.cues) {
    const place = toCanvas(cue, viewport.wholeIn(pane), arrangement.shape);
    const [x, y] = [Math.round(place.x), Math.round(place.y)];
    if (holds(pane, { x, y: pane.top })) {
      for (const top of [pane.top - CUE_LENGTH - 1, pane.top + pane.height + 1])
        context.fillRect(x - 1, top, 2, CUE_LENGTH);
    }
    if (holds(pane, { x: pane.left, y })) {
      for (const left of [pane.left - CUE_LENGTH - 1, pane.left + pane.width + 1])
        context.fillRect(left, y - 1, CUE_LENGTH, 2);
    }
  }
}

/** Of free marks, the one in focus is yellow and the rest are orange. @param {Stage} stage */
function paintMarks(stage) {
  const { screen, layout } = stage;
  const focus = screen.kind === "trial" ? screen.mark_in_focus : null;
  screen.fields.forEach((field, index) => {
    if (field.image === null) return;
    const isFree = field.mark !== null;
    if (field.outline) {
      const isOther = field.of_absent_signal || (isFree && screen.kind === "trial" && index !== focus);
      const cross = field.kind === "mark";
      const colour = isOther ? COLOURS.otherMark : COLOURS.mark;
      paintOutline(stage, field.image, field.outline, {
        colour,
        cross,
        label: isFree && cross ? field.caption : "",
        side: 1,
      });
    }
    if (index === focus && layout.panes.length > 1 && screen.fields.length > 1) {
      // This says which image's mark the keys move.
      const pane = layout.panes[field.image];
      context.fillStyle = COLOURS.mark;
      context.fillRect(pane.left + Math.floor(pane.width / 2) - 20, pane.top + pane.height + 11, 40, 3);
    }
  });
}

/**
 * An outline is dashed on the slices next to its own. Its label goes below it, or above if `side` is -1.
 * @param {Stage} stage @param {number} image @param {Outline} outline
 * @param {{colour: string, cross: boolean, label: string, side: number}} style
 */
function paintOutline(stage, image, outline, { colour, cross, label, side }) {
  const { slice, zoom } = stage.viewport;
  const away = Math.abs(Math.round(outline.position.z ?? slice) - slice);
  if (away > outline.depth || stage.marksHidden) return;
  const pane = stage.layout.panes[image];
  const onCanvas = (/** @type {Point} */ place) => toCanvas(place, stage.whole(image), stage.arrangement.shape);
  const centre = onCanvas(outline.position);
  const marker = { radius: outline.radius * zoom, arm: cross ? rem(0.7) : 0, colour, dashed: away > 0 };
  context.save();
  context.beginPath();
  context.rect(pane.left, pane.top, pane.width, pane.height);
  context.clip();
  drawMarker(context, outline, onCanvas, marker);
  if (label && holds(pane, centre)) {
    useType(context, rem(0.85));
    const [width, height] = [context.measureText(label).width + rem(0.7), rem(1.3)];
    const below = side * (Math.max(marker.radius, marker.arm) + scaled(4) + height / 2);
    const x = clamp(centre.x, pane.left + width / 2, pane.left + pane.width - width / 2);
    const y = clamp(centre.y + below, pane.top + height / 2, pane.top + pane.height - height / 2);
    context.fillStyle = COLOURS.bar;
    context.beginPath();
    context.roundRect(x - width / 2, y - height / 2, width, height, scaled(4));
    context.fill();
    drawText(context, label, { x, y }, rem(0.85), colour);
  }
  context.restore();
}
