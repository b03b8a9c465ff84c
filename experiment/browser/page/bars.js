// The words and buttons around the images: the prompt, the slice bar, and the bars at the top and the bottom.

/** @import { AnyScreen, Hint, Outline } from "./types.js" */
/** @import { Stage } from "./stage.js" */
import { along, button, byId, element } from "./dom.js";
import { putAt } from "./surface.js";

/** @typedef {{label: string, key: string, shown?: string, lit?: boolean}} KeyButton It does what its key does. */
/** @typedef {(key: string, event: MouseEvent) => void} Press */

/** @type {Hint} */
const STOP = ["Esc", "stop"];

/**
 * Fill an element, unless it holds the same already: replacing a button under the pointer would lose its click.
 * @template Content
 * @param {string} id @param {Content[]} contents @param {(content: Content) => Node} make
 */
function fill(id, contents, make) {
  const signature = JSON.stringify(contents);
  if (byId(id).dataset.signature === signature) return;
  byId(id).dataset.signature = signature;
  byId(id).replaceChildren(...contents.map(make));
}

/** @param {string} id @param {KeyButton[]} buttons @param {Press} press */
function fillButtons(id, buttons, press) {
  fill(
    id,
    buttons.map(({ label, key, shown }) => ({ label, key, shown })),
    ({ label, key, shown }) => button(label, (event) => press(key, event), shown),
  );
  buttons.forEach(({ lit }, index) => byId(id).children[index].classList.toggle("lit", Boolean(lit)));
}

/** @param {string} id @param {Hint[]} hints */
function fillHints(id, hints) {
  fill(id, hints, ([key, meaning]) => element("span", "hint", element("kbd", "", key), meaning));
}

/**
 * @param {AnyScreen | null} screen There is none while images are on their way, or are being timed.
 * @param {Stage | null} stage @param {Press} press
 */
export function showBars(screen, stage, press) {
  fillButtons("tools", stage ? viewingButtons(stage) : [], press);
  fillButtons("leaving", screen ? leavingButtons(screen) : [], press);
  fillHints("answering", screen ? answeringHints(screen) : []);
  fillHints("viewing", stage?.arrangement.hints ?? []);
  fill("status", stage ? status(stage) : [], ([words, style]) => element("span", style, words));
  showPrompt(stage);
  showSlices(stage);
}

/** @param {AnyScreen} screen @returns {Hint[]} */
function answeringHints(screen) {
  if (screen.kind === "message") return screen.last ? [] : [STOP];
  return screen.kind === "trial" ? [...screen.hints, STOP] : [["H", "hide marks"], STOP];
}

/** @param {AnyScreen} screen @returns {KeyButton[]} */
function leavingButtons(screen) {
  if (screen.kind === "message" && screen.last) return [];
  if (screen.kind !== "trial") return [{ label: "Continue", key: "space", shown: "Space", lit: true }];
  const buttons = [];
  if (screen.can_go_back) buttons.push({ label: "Previous trial", key: "b", shown: "B" });
  if (screen.needs_confirming) buttons.push({ label: "Confirm", key: "return", shown: "Return", lit: screen.complete });
  return buttons;
}

/** @param {Stage} stage */
function viewingButtons({ arrangement, viewport, canScroll }) {
  const { presets, tools, cine_hz } = arrangement;
  /** @type {KeyButton[]} */
  const buttons = presets.map((preset, index) => ({
    label: preset.name,
    key: `f${index + 1}`,
    lit: viewport.hasWindow(preset),
  }));
  if (tools.includes("zoom")) buttons.push({ label: "Fit", key: "f", shown: "F" });
  if (tools.length || presets.length) buttons.push({ label: "Reset", key: "r", shown: "R" });
  if (cine_hz && canScroll) buttons.push({ label: "Cine", key: "c", shown: "C", lit: viewport.playing });
  return buttons;
}

/** Each part of the view that can change, and then the progress. @param {Stage} stage */
function status({ screen, arrangement, viewport }) {
  /** @type {[words: string, style: string][]} */
  const parts = [];
  if (arrangement.tools.includes("window") || arrangement.presets.length) {
    const { low, high } = viewport.window;
    const decimals = Math.min(Math.max(0, 2 - Math.floor(Math.log10(high - low))), 20);
    parts.push([`W ${(high - low).toFixed(decimals)}  L ${((low + high) / 2).toFixed(decimals)}`, "view"]);
  }
  if (arrangement.tools.includes("zoom")) parts.push([`Zoom ${Math.round(100 * viewport.zoom)}%`, "view"]);
  if (screen.kind === "trial") parts.push([screen.progress, "progress"]);
  else parts.push(screen.truth.length ? ["Green is the truth", "truth"] : ["Feedback", "progress"]);
  return parts;
}

/** @param {Stage | null} stage */
function showPrompt(stage) {
  putAt(byId("prompt"), stage?.layout.prompt ?? null);
  if (!stage) return;
  const { screen } = stage;
  const notice = screen.kind === "trial" ? screen.notice : "";
  const words = screen.kind === "trial" ? `${notice} ${screen.prompt}`.trim() : screen.verdict;
  fill("prompt", [words], (text) => element("span", "", text));
  byId("prompt").classList.toggle("warning", Boolean(notice));
  byId("prompt").classList.toggle("long", words.length > 70);
}

/** The slice's number, counted from 1, and its place among those of the marks. @param {Stage | null} stage */
function showSlices(stage) {
  putAt(byId("slices"), stage?.layout.sliceBar ?? null);
  if (!stage?.layout.sliceBar) return;
  const { screen, viewport } = stage;
  const last = viewport.slices - 1;
  byId("slice-number").textContent = `Slice ${viewport.slice + 1} of ${viewport.slices}`;
  along(byId("slice-thumb"), viewport.slice / last);
  /** @param {{outline: Outline | null}[]} outlined @param {string} style */
  const notches = (outlined, style) =>
    outlined.flatMap(({ outline }) =>
      outline?.position.z === undefined ? [] : [{ at: Math.round(outline.position.z) / last, style }],
    );
  const truths = screen.kind === "feedback" ? notches(screen.truth, "notch truth") : [];
  fill("notches", [...notches(screen.fields, "notch"), ...truths], ({ at, style }) => along(element("div", style), at));
}
