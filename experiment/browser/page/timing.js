// Measuring the screen's frames, and showing timed images for a whole number of them.

/** @import { Box, Length, Timing } from "./types.js" */
/** @import { Stage } from "./stage.js" */
import { nextFrame } from "./dom.js";
import { imagePixels, paintImages } from "./painting.js";

const FRAMES_MEASURED = 20;
const MOST_LATE_FRAMES = 2;
const LONGEST_LIKELY_FRAME_MS = 21; // Few screens run below 50 Hz, but every frame of a busy computer may be late.
const LONGEST_MEASURING_MS = 2000;

/** The milliseconds between some frames in a row. A computer that is busy, as when a browser starts, gets more time. */
export async function measureFrames() {
  const lengths = [];
  let before = await nextFrame();
  const deadline = before + LONGEST_MEASURING_MS;
  while (lengths.length < FRAMES_MEASURED || (before < deadline && !endsSteadily(lengths))) {
    const now = await nextFrame();
    if (now > before) lengths.push(now - before);
    before = now;
  }
  return lengths.slice(-FRAMES_MEASURED);
}

/** @param {number[]} lengths */
function endsSteadily(lengths) {
  const usual = usualFrame(lengths);
  const late = lengths.slice(-FRAMES_MEASURED).filter((length) => !isNear(length, usual));
  return usual <= LONGEST_LIKELY_FRAME_MS && late.length <= MOST_LATE_FRAMES;
}

/** @param {number} length @param {number} frame */
function isNear(length, frame) {
  return Math.abs(length - frame) < frame / 4;
}

/**
 * The length of a frame. Browsers round their clocks, so it is the mean of those that were not late. On a busy computer
 * most are late, so these are the shortest, but for a stray one or two.
 * @param {number[]} lengths
 */
export function usualFrame(lengths) {
  const short = lengths.toSorted((a, b) => a - b)[Math.floor(lengths.length / 10)];
  const usual = lengths.filter((length) => isNear(length, short));
  return usual.reduce((sum, length) => sum + length) / usual.length;
}

/**
 * Show each interval after a blank gap, and say how long each really stayed, and when the last went.
 * @param {Stage} stage @param {Timing} timing @param {number[]} frameLengths
 */
export async function present(stage, timing, frameLengths) {
  const frameMs = usualFrame(frameLengths);
  const { panes, centre } = stage.layout;
  /** @type {Map<number, Box>[]} */
  const intervals = stage.arrangement.in_turn
    ? panes.map((_, image) => new Map([[image, centre]]))
    : [new Map(panes.entries())];
  // The pixels are worked out now, so that no frame waits for them.
  for (const interval of intervals) interval.forEach((pane, image) => imagePixels(stage, image, pane));

  const exposures = [];
  let dropped = 0;
  let time = await nextFrame();
  paintImages(stage, intervals[0], false);
  for (const interval of intervals) {
    const { time: onset } = await hold(time, timing.gap, frameMs);
    paintImages(stage, interval, true);
    const offset = await hold(onset, timing.exposure, frameMs);
    paintImages(stage, intervals[0], false);
    time = offset.time;
    const frames = Math.round((time - onset) / frameMs);
    exposures.push({ frames, ms: Math.round(10 * (time - onset)) / 10 });
    dropped += Math.max(frames - offset.frames, 0);
  }
  return { exposures, dropped, time };
}

/**
 * Wait for the frame in which what appeared at `onset` must go. Going by the time that has passed, a dropped frame
 * doesn't lengthen an exposure unless it is the last.
 * @param {number} onset @param {Length} length @param {number} frameMs
 */
async function hold(onset, { amount, unit }, frameMs) {
  const wanted = Math.max(Math.round(unit === "ms" ? amount / frameMs : amount), 1);
  let [time, frames] = [onset, 0];
  while (Math.round((time - onset) / frameMs) < wanted) {
    time = await nextFrame();
    frames++;
  }
  return { time, frames };
}
