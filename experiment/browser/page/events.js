// The browser's keys and wheel, under the names and in the steps that the window's have.

/** @type {Record<string, string | undefined>} */
const KEY_NAMES = {
  " ": "space",
  "+": "plus",
  "=": "plus",
  "-": "minus",
  _: "minus",
  Enter: "return",
  ArrowLeft: "left",
  ArrowRight: "right",
  ArrowUp: "up",
  ArrowDown: "down",
  PageUp: "pageup",
  PageDown: "pagedown",
  Tab: "tab",
  Backspace: "backspace",
  Delete: "delete",
  Escape: "escape",
};
const TOUCHPAD_STEP = 40; // A turn of at least this is a notch of a wheel, and smaller ones add up to it.
const WHEEL_NOTCH = 120;

/** A key's name, or null if the key is the browser's or the system's. @param {KeyboardEvent} event */
export function keyName({ key, code, ctrlKey, metaKey, altKey, isComposing }) {
  if (ctrlKey || metaKey || altKey || isComposing) return null;
  if (/^([a-z0-9]|f[1-9])$/i.test(key)) return key.toLowerCase();
  // Keyboards that need Shift for digits, or have another alphabet, go by where a key is.
  const byPlace = /^(?:Digit|Key)(.)$/.exec(code)?.[1].toLowerCase();
  return KEY_NAMES[key] ?? byPlace ?? null;
}

export class Wheel {
  #part = 0;

  /** Whole steps away from the reader. @param {WheelEvent} event */
  steps({ deltaY, deltaMode }) {
    if (deltaMode !== WheelEvent.DOM_DELTA_PIXEL) return -Math.sign(deltaY);
    if (Math.abs(deltaY) >= TOUCHPAD_STEP) {
      return -Math.sign(deltaY) * Math.max(Math.round(Math.abs(deltaY) / WHEEL_NOTCH), 1);
    }
    this.#part -= deltaY / TOUCHPAD_STEP;
    const steps = Math.trunc(this.#part);
    this.#part -= steps;
    return steps;
  }
}
