// How each kind of question looks, and what it reports when it is used.

/** @import { Deed, Field } from "./types.js" */
import { along, button, element, followTrack } from "./dom.js";
import { exampleCanvas } from "./examples.js";

/** @typedef {(deed: Deed, event?: Event) => void} Report */
/**
 * @typedef {object} Control
 * @property {Node[]} parts
 * @property {(field: Field, hasFocus: boolean) => void} update
 */

const MOST_IN_A_ROW = 42; // Characters. Beside the images, options that have more are listed one under another.
const LONGEST_PASTE = 10000; // More than a comment may hold, so that the server says why it is cut.

export class Card {
  #control;
  #caption = element("span", "caption");
  #sample = element("div", "sample");
  #sampleKey = "";

  /** @param {Field} field @param {Report} report */
  constructor(field, report) {
    /** @type {Report} */
    const onField = (deed, event) => report({ ...deed, field: field.key }, event);
    const makers = { slider, options, flag, text: comment, mark: flag };
    this.#control = makers[field.kind](field, onField);
    const label = element("div", "label", element("span", "", field.label), this.#caption);
    this.element = element("div", `card ${field.kind}`, element("div", "question", label, ...this.#control.parts));
    if (field.sample) this.element.append(this.#sample);
    this.element.dataset.field = field.key;
    this.element.onclick = (event) => {
      const isOnControl = event.target instanceof Element && event.target.closest("button, .track, textarea");
      if (!isOnControl) onField({ kind: field.kind === "flag" ? "toggle" : "select" }, event);
    };
  }

  /**
   * @param {Field} field @param {boolean} hasFocus @param {number} zoom
   * @param {boolean} isSettled If not, the reader is ahead of the server, and their thumb or text is left alone.
   */
  update(field, hasFocus, zoom, isSettled) {
    if (hasFocus && !this.element.classList.contains("focus")) this.element.scrollIntoView({ block: "nearest" });
    this.element.classList.toggle("focus", hasFocus);
    if (field.kind === "slider") this.#caption.textContent = field.caption || field.unit;
    this.#caption.classList.toggle("given", Boolean(field.caption));
    if (isSettled) this.#control.update(field, hasFocus);
    const sampleKey = `${field.sample?.picture.id} ${zoom} ${devicePixelRatio}`;
    if (field.sample && sampleKey !== this.#sampleKey) this.#sample.replaceChildren(exampleCanvas(field.sample, zoom));
    this.#sampleKey = sampleKey;
  }
}

/** @param {Field} field @param {Report} report @returns {Control} */
function slider({ names: [name], ranges, ticks, ends }, report) {
  const [low, high] = ranges[name];
  /** @param {number} value */
  const fractionOf = (value) => (value - low) / (high - low || 1);
  const thumb = element("div", "thumb");
  const marks = ticks.map((tick) => along(element("span", "tick", tick.label), fractionOf(tick.value)));
  const track = element("div", "track", ...marks, thumb);
  followTrack(track, (fraction, dragging) => {
    along(thumb, fraction).hidden = false;
    report({ kind: "set", value: low + fraction * (high - low), dragging });
  });
  return {
    parts: [track, element("div", "ends", ...ends.map((words) => element("span", "", words)))],
    update({ values }) {
      along(thumb, fractionOf(values[name] ?? low)).hidden = values[name] === undefined;
    },
  };
}

/** @param {Field} field @param {Report} report @returns {Control} */
function options(field, report) {
  const buttons = field.options.map((words, index) =>
    button(words, (event) => report({ kind: "set", value: index + 1 }, event)),
  );
  const isWordy = field.options.join("").length > MOST_IN_A_ROW;
  return {
    parts: [element("div", isWordy ? "choices wordy" : "choices", ...buttons)],
    update({ values, names }) {
      buttons.forEach((option, index) => option.classList.toggle("picked", values[names[0]] === index + 1));
    },
  };
}

/** @returns {Control} */
function flag() {
  const box = element("div", "box");
  return {
    parts: [box],
    update({ values, names }) {
      box.classList.toggle("picked", Boolean(values[names[0]]));
    },
  };
}

/** @param {Field} _field @param {Report} report @returns {Control} */
function comment(_field, report) {
  const box = element("textarea");
  // Some browsers send what they spell-check to their maker.
  Object.assign(box, { rows: 2, placeholder: "Click here to type", spellcheck: false, autocomplete: "off" });
  box.maxLength = LONGEST_PASTE;
  box.onpointerdown = (event) => report({ kind: "select" }, event);
  box.oninput = (event) => report({ kind: "write", text: box.value }, event);
  return {
    parts: [box],
    update({ text }, hasFocus) {
      if (box.value !== text) box.value = text;
      if (hasFocus) box.focus();
      else box.blur();
    },
  };
}
