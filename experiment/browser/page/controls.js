// Sends each key and click to where it belongs: the view, which changes here, or the server, which knows the rest.

/** @import { Deed, Point } from "./types.js" */
/** @import { Stage } from "./stage.js" */
import { holds, overlap } from "./boxes.js";
import { isCurtained } from "./curtains.js";
import { byId, followTrack } from "./dom.js";
import { Wheel, keyName } from "./events.js";
import { canvas, pointOf } from "./surface.js";
import { SLICE_KEYS, ViewControls } from "./viewing.js";

/**
 * @typedef {object} Listener
 * @property {(deed: Deed, event?: Event) => void} report
 * @property {() => void} goOn Leave a message or feedback.
 * @property {() => void} stop
 * @property {() => void} redraw
 */

const KEYS_WHILE_TYPING = ["return", "tab", "escape"];
const DOUBLE_CLICK_MS = 500;
const DOUBLE_CLICK_PIXELS = 4;

export class Controls {
  #listener;
  /** @type {{stage: Stage, view: ViewControls} | null} */
  #on = null;
  #wheel = new Wheel();
  /** @type {number | null} The image that the left button went down on. */
  #held = null;
  /** The last click that could end a screen. */
  #lastClick = { x: 0, y: 0, time: -Infinity };

  /** @param {Listener} listener */
  constructor(listener) {
    this.#listener = listener;
    addEventListener("keydown", (event) => this.#keyDown(event));
    addEventListener("wheel", (event) => this.#turnWheel(event), { passive: false });
    canvas.oncontextmenu = canvas.onmousedown = (event) => event.preventDefault();
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.onpointermove = (event) => this.#drag(event);
    canvas.onpointerup = canvas.onpointercancel = () => this.#release();
    followTrack(byId("slice-track"), (fraction) => {
      const stage = this.#on?.stage;
      if (stage?.canScroll) stage.viewport.turnTo(Math.round(fraction * (stage.viewport.slices - 1)));
      listener.redraw();
    });
  }

  /** Note that a new screen is showing. A message has no stage. @param {Stage | null} stage */
  enter(stage) {
    this.#on = stage && { stage, view: new ViewControls(stage) };
    this.#held = null;
  }

  /** A button does what its key does. @param {string} key @param {MouseEvent} event */
  click(key, event) {
    if (!this.#isDoubleClick(event)) this.#key(key, event);
  }

  /** @param {KeyboardEvent} event */
  #keyDown(event) {
    const key = keyName(event);
    const isTyping = event.target instanceof HTMLTextAreaElement;
    if (!key || isCurtained() || (isTyping && !KEYS_WHILE_TYPING.includes(key))) return;
    if (isTyping && key === "tab") event.target.blur();
    if (this.#key(key, event)) event.preventDefault();
  }

  /** Act on a key, and say whether it is the page's. @param {string} key @param {KeyboardEvent | MouseEvent} event */
  #key(key, event) {
    const stage = this.#on?.stage;
    const isRepeat = "repeat" in event && event.repeat;
    if ((!isRepeat || key in SLICE_KEYS) && this.#on?.view.key(key)) {
      this.#listener.redraw();
      return true;
    }
    if (isRepeat) return true;
    if (/^f[1-9]$/.test(key)) return false;
    if (key === "escape") {
      this.#listener.stop();
    } else if (stage?.screen.kind === "trial") {
      this.#held = null;
      this.#listener.report({ kind: "key", name: key, shift: event.shiftKey, middle: stage.viewport.middle }, event);
    } else if (key === "space") {
      this.#listener.goOn();
    } else {
      return false;
    }
    return true;
  }

  /** @param {PointerEvent} event */
  #press(event) {
    if (!this.#on) return;
    const { stage, view } = this.#on;
    const point = pointOf(event);
    canvas.setPointerCapture(event.pointerId);
    if (view.press(event, point) || stage.screen.kind !== "trial") return;
    // Where the right button windows, a press of it must never cost the reader a mark.
    if (event.button === 2 && !stage.arrangement.tools.includes("window"))
      this.#listener.report({ kind: "undo" }, event);
    const image = stage.paneUnder(point);
    if (event.button !== 0 || image === null || !holds(overlap(stage.whole(image), stage.layout.panes[image]), point))
      return;
    if (!stage.screen.needs_confirming && this.#isDoubleClick(event)) return;
    this.#held = image;
    this.#listener.report(pointerDeed("press", stage, image, point), event);
  }

  /** @param {PointerEvent} event */
  #drag(event) {
    if (this.#on?.view.drag(pointOf(event))) {
      this.#listener.redraw();
    } else if (this.#on && this.#held !== null) {
      this.#listener.report(pointerDeed("drag", this.#on.stage, this.#held, pointOf(event)), event);
    }
  }

  #release() {
    this.#held = null;
    this.#on?.view.release();
    this.#listener.redraw();
  }

  /** Over the questions the wheel is theirs, unless they need it to scroll. @param {WheelEvent} event */
  #turnWheel(event) {
    // With Control, or a pinch on a touchpad, the browser would magnify the page.
    if (event.ctrlKey) event.preventDefault();
    if (!this.#on || isCurtained()) return;
    const panel = byId("panel");
    const card = event.target instanceof Element ? event.target.closest(".card") : null;
    if (card && panel.scrollHeight > panel.clientHeight) return;
    event.preventDefault();
    const { stage, view } = this.#on;
    const [steps, point] = [this.#wheel.steps(event), pointOf(event)];
    if (!steps) return;
    if (!card && view.wheel(steps, point, event.ctrlKey || event.metaKey)) {
      this.#listener.redraw();
    } else if (stage.screen.kind === "trial") {
      const field = card?.getAttribute("data-field") ?? null;
      this.#listener.report({ kind: "wheel", field, image: stage.paneUnder(point), steps }, event);
    }
  }

  /** Whether a press is the second half of a click that may have ended the last screen. @param {MouseEvent} event */
  #isDoubleClick({ clientX: x, clientY: y, timeStamp: time }) {
    const first = this.#lastClick;
    if (time - first.time < DOUBLE_CLICK_MS && Math.hypot(x - first.x, y - first.y) < DOUBLE_CLICK_PIXELS) return true;
    this.#lastClick = { x, y, time };
    return false;
  }
}

/** @param {"press" | "drag"} kind @param {Stage} stage @param {number} image @param {Point} point @returns {Deed} */
function pointerDeed(kind, stage, image, point) {
  const [whole, pane] = [stage.whole(image), stage.layout.panes[image]];
  return { kind, image, ...point, whole, pane, slice: stage.viewport.slice };
}
