// How a trial shares the room between the two bars: the prompt, the images, a reference, the slice bar and questions.

/** @import { Arrangement, Box, FeedbackRow } from "./types.js" */
import { grown, sizeAt } from "./boxes.js";
import { byId } from "./dom.js";
import { panelHeight } from "./panel.js";
import { boxOf, rem } from "./surface.js";
import { fittedZoom, sliceCount } from "./viewport.js";

/**
 * @typedef {object} Layout
 * @property {Box[]} panes Where each image is seen.
 * @property {Box} centre Where images appear when they are shown in turn.
 * @property {number} zoom The starting one.
 * @property {number} largestZoom
 * @property {Box} prompt
 * @property {Box} reference
 * @property {Box | null} sliceBar
 * @property {Box} panel All that is free for the questions, or for a table of feedback.
 * @property {boolean} isBeside Whether that is beside the images, rather than under them.
 */

// In the screen's pixels, as in the window, so that a study's images are as far apart in both.
const GAP = 48;
const MARGIN = 12;
const SMALLEST_PANE = 160;
// In heights of the page's type.
const PROMPT = 3;
const SLICE_BAR = 2.6;
const UNDER_IMAGES = 1.4;
const COLUMN = 22;
const NARROWEST_REFERENCE = 6;

/**
 * The layout with the largest images, or null if they don't fit. Feedback leaves the images where they were, unless
 * its table needs their room, and if there is none to be had, the table scrolls over their foot.
 * @param {Arrangement} arrangement @param {FeedbackRow[]} rows @returns {Layout | null}
 */
export function chooseLayout(arrangement, rows = []) {
  const usual = bestLayout(arrangement, []);
  if (!usual || !rows.length) return usual;
  const height = panelHeight([], rows, usual.panel.width, usual.isBeside);
  if (height <= usual.panel.height) return usual;
  const foot = { ...usual.panel, top: usual.panel.top + usual.panel.height - height, height };
  return bestLayout(arrangement, rows) ?? { ...usual, panel: foot };
}

/** @param {Arrangement} arrangement @param {FeedbackRow[]} rows */
function bestLayout(arrangement, rows) {
  const under = layOut(arrangement, rows, false);
  const beside = arrangement.questions.length || rows.length ? layOut(arrangement, rows, true) : null;
  if (!under || !beside) return under ?? beside;
  return isResizable(arrangement) && beside.largestZoom > under.largestZoom ? beside : under;
}

/** @param {Arrangement} arrangement */
function isResizable({ fit, tools }) {
  return fit || tools.includes("zoom");
}

/** @param {Arrangement} arrangement @param {FeedbackRow[]} rows @param {boolean} isBeside @returns {Layout | null} */
function layOut(arrangement, rows, isBeside) {
  const room = grown(boxOf(byId("room")), -MARGIN);
  const column = rem(COLUMN) + arrangement.sample_width;
  const hasTwoColumns = !isBeside && (arrangement.images > 1 || arrangement.questions.length > 1 || rows.length > 0);
  const panelWidth = Math.min(hasTwoColumns ? 2 * column + GAP : column + (isBeside ? 0 : rem(10)), room.width);
  const needed = isBeside ? 0 : panelHeight(rows.length ? [] : arrangement.questions, rows, panelWidth, false);
  const sliceBar = sliceCount(arrangement) > 1 ? rem(SLICE_BAR) : 0;
  const placed = placePanes(arrangement, {
    left: room.left,
    top: room.top + rem(PROMPT),
    width: room.width - (isBeside ? panelWidth + 2 * MARGIN : 0),
    height: room.height - rem(PROMPT) - sliceBar - (needed ? needed + rem(UNDER_IMAGES) : 0),
  });
  if (!placed) return null;

  const { images } = placed;
  const [middle, foot] = [images.left + Math.floor(images.width / 2), images.top + images.height];
  const [right, bottom] = [room.left + room.width, room.top + room.height];
  const width = isBeside ? panelWidth : Math.max(panelWidth, Math.min(images.width, 1.5 * panelWidth));
  const left = isBeside ? Math.min(images.left + images.width + GAP, right - width) : middle - width / 2;
  let top = foot + sliceBar + rem(UNDER_IMAGES);
  if (isBeside) {
    const height = panelHeight(rows.length ? [] : arrangement.questions, rows, width, true);
    top = Math.max(Math.min(images.top, bottom - height), room.top + rem(PROMPT));
  }
  const promptTop = Math.min(images.top, top) - rem(PROMPT) - MARGIN;
  const promptReach = Math.min(middle - room.left, right - middle);
  return {
    ...placed,
    centre: { ...placed.panes[0], left: middle - Math.floor(placed.panes[0].width / 2) },
    prompt: { left: middle - promptReach, top: promptTop, width: 2 * promptReach, height: rem(PROMPT) },
    sliceBar: sliceBar ? { ...images, top: foot + MARGIN, height: sliceBar - MARGIN } : null,
    panel: { left, top, width, height: bottom - top },
    isBeside,
  };
}

/** @param {Arrangement} arrangement @param {Box} room */
function placePanes(arrangement, room) {
  const count = arrangement.images;
  // A pair has its reference between the two, so that it favours neither. Others have it on the left.
  const reference = arrangement.reference_width && Math.max(arrangement.reference_width, rem(NARROWEST_REFERENCE));
  const referenceRoom = reference && (count === 2 ? 1 : 2) * (reference + GAP);
  const { columns, cell } = chooseGrid(arrangement, { ...room, width: room.width - referenceRoom });
  const largestZoom = fittedZoom(arrangement, cell);
  let zoom = arrangement.zoom;
  if (isResizable(arrangement)) {
    if (Math.min(cell.width, cell.height) < SMALLEST_PANE) return null;
    zoom = arrangement.fit ? largestZoom : Math.min(zoom, largestZoom);
  }
  let { width, height } = sizeAt(arrangement, zoom);
  if (width > cell.width || height > cell.height) return null;
  if (arrangement.tools.includes("zoom")) {
    // A pane much longer than its image would only push the prompt and the questions away from it.
    const fitted = sizeAt(arrangement, largestZoom);
    width = Math.min(cell.width, 2 * fitted.width);
    height = Math.min(cell.height, Math.round(1.5 * fitted.height));
  }

  const pitch = width + GAP + (count === 2 ? referenceRoom : 0);
  const span = { width: (columns - 1) * pitch + width, height: Math.ceil(count / columns) * (height + GAP) - GAP };
  const left = room.left + Math.floor((room.width - span.width) / 2);
  // A little above the middle, which usually leaves room below for a table of feedback.
  const top = room.top + Math.floor((room.height - span.height) / 3);
  const panes = Array.from({ length: count }, (_, image) => ({
    left: left + (image % columns) * pitch,
    top: top + Math.floor(image / columns) * (height + GAP),
    width,
    height,
  }));
  const referenceLeft = count === 2 ? left + width + GAP : left - GAP - reference;
  return {
    panes,
    zoom,
    largestZoom,
    images: { left, top, ...span },
    reference: {
      left: referenceLeft,
      top: top + Math.floor((height - reference) / 2),
      width: reference,
      height: reference,
    },
  };
}

/**
 * How many images go across, and the room for each. A pair is always side by side, and images of a fixed size take as
 * few rows as will do.
 * @param {Arrangement} arrangement @param {Box} room
 */
function chooseGrid(arrangement, room) {
  const count = arrangement.images;
  const enough = isResizable(arrangement) ? Infinity : arrangement.zoom;
  const grids = Array.from({ length: count > 2 ? count : 1 }, (_, index) => {
    const columns = Math.ceil(count / (index + 1));
    const width = Math.floor((room.width + GAP) / columns) - GAP;
    const height = Math.floor((room.height + GAP) / Math.ceil(count / columns)) - GAP;
    const cell = { width: Math.max(width, 1), height: Math.max(height, 1) };
    return { columns, cell, zoom: Math.min(fittedZoom(arrangement, cell), enough) };
  });
  return grids.reduce((best, grid) => (grid.zoom > best.zoom ? grid : best));
}
