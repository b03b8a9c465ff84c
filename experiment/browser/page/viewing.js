// The keys and drags that change the view, where the protocol allows them. They are those of window/viewing.py.

/** @import { GreyWindow, Point } from "./types.js" */
/** @import { Stage } from "./stage.js" */
import { clamp } from "./dom.js";
import { scaled } from "./surface.js";

/** @type {Record<string, number | undefined>} */
export const SLICE_KEYS = { up: -1, down: 1, pageup: -10, pagedown: 10 };
// Lengths of a drag, in the page's pixels.
const TO_DOUBLE_WIDTH = 150;
const TO_MOVE_LEVEL_BY_WIDTH = 300;
const TO_TURN_SLICE = 4;
const MOST_DOUBLINGS = 16; // Either way, so that no number of drags can leave a window of no width.

/** Each method changes a stage's viewport, and says whether the event was one of its own. */
export class ViewControls {
  #stage;
  #startWidth;
  /** @type {{gesture: string, press: Point, latest: Point, window: GreyWindow, slice: number} | null} */
  #drag = null;

  /** @param {Stage} stage */
  constructor(stage) {
    this.#stage = stage;
    this.#startWidth = stage.viewport.window.high - stage.viewport.window.low;
  }

  /** @param {string} key */
  key(key) {
    const { viewport, canScroll, arrangement } = this.#stage;
    const { presets, tools } = arrangement;
    const slices = SLICE_KEYS[key];
    const preset = presets.find((_, index) => key === `f${index + 1}`);
    if (slices && canScroll) viewport.turnTo(viewport.slice + slices);
    else if (key === "c" && canScroll) viewport.playOrPause();
    else if ((key === "i" || key === "o") && tools.includes("zoom")) viewport.stepZoom(key === "i" ? 1 : -1);
    else if (key === "f" && tools.includes("zoom")) viewport.fit();
    else if (key === "r" && (tools.length || presets.length)) viewport.reset();
    else if (key === "h") this.#stage.marksHidden = !this.#stage.marksHidden;
    else if (preset) viewport.setWindow(preset, "preset");
    else if (key === "p" && presets.length) {
      const following = presets.findLastIndex((window) => viewport.hasWindow(window)) + 1;
      viewport.setWindow(presets[following % presets.length], "preset");
    } else return false;
    return true;
  }

  /** @param {MouseEvent} event @param {Point} press */
  press(event, press) {
    const { viewport } = this.#stage;
    const gesture = this.#stage.paneUnder(press) === null ? null : this.#gesture(event);
    this.#drag = gesture ? { gesture, press, latest: press, window: viewport.window, slice: viewport.slice } : null;
    this.#stage.isDraggingView = gesture !== null;
    return this.#stage.isDraggingView;
  }

  /** @param {Point} point */
  drag(point) {
    const drag = this.#drag;
    if (!drag) return false;
    const { viewport } = this.#stage;
    const [right, down] = [point.x - drag.press.x, point.y - drag.press.y];
    if (drag.gesture === "pan") {
      viewport.pan(point.x - drag.latest.x, point.y - drag.latest.y);
    } else if (drag.gesture === "scroll") {
      viewport.turnTo(drag.slice + Math.round(down / scaled(TO_TURN_SLICE)));
    } else {
      const { low, high } = drag.window;
      const doublings = Math.log2((high - low) / this.#startWidth) + right / scaled(TO_DOUBLE_WIDTH);
      const width = this.#startWidth * 2 ** clamp(doublings, -MOST_DOUBLINGS, MOST_DOUBLINGS);
      const level = (low + high) / 2 + ((high - low) * down) / scaled(TO_MOVE_LEVEL_BY_WIDTH);
      viewport.setWindow({ low: level - width / 2, high: level + width / 2 }, "window");
    }
    drag.latest = point;
    return true;
  }

  release() {
    this.#drag = null;
    this.#stage.isDraggingView = false;
  }

  /**
   * The wheel turns slices if it can, and zooms otherwise or with Control.
   * @param {number} steps Away from the reader. @param {Point} point @param {boolean} withControl
   */
  wheel(steps, point, withControl) {
    const { viewport, canScroll, arrangement, layout } = this.#stage;
    if (arrangement.tools.includes("zoom") && (withControl || !canScroll)) {
      const image = this.#stage.paneUnder(point);
      const pane = image === null ? null : layout.panes[image];
      viewport.stepZoom(steps, pane ? { x: point.x - pane.left, y: point.y - pane.top } : undefined);
      return true;
    }
    if (canScroll) viewport.turnTo(viewport.slice - steps);
    return canScroll;
  }

  /** @param {MouseEvent} event */
  #gesture({ button, shiftKey, ctrlKey, metaKey }) {
    const { tools } = this.#stage.arrangement;
    const isMiddle = button === 1;
    if (button === 2) return tools.includes("window") ? "window" : null;
    if ((isMiddle || shiftKey) && tools.includes("pan")) return "pan";
    return this.#stage.canScroll && (isMiddle || ctrlKey || metaKey) ? "scroll" : null;
  }
}
