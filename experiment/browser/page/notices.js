// Screens of text: the sitting's messages, a curtain over everything, and a banner for trouble.

/** @import { MessageScreen } from "./types.js" */
import { button, byId, element } from "./dom.js";
import { exampleCanvas } from "./examples.js";

const BULLET = /^•\s*/;

/** @param {MessageScreen | null} screen */
export function showMessage(screen) {
  byId("message").hidden = !screen;
  if (!screen) return;
  const examples = screen.examples.map((example) =>
    element("figure", "", exampleCanvas(example), element("figcaption", "", example.label)),
  );
  const parts = [element("h1", "", screen.title), ...screen.body.split(/\n{2,}/).map(paragraph)];
  if (examples.length) parts.push(element("div", "examples", ...examples));
  if (screen.last) parts.push(element("p", "aside", "You can close this tab."));
  byId("message").replaceChildren(element("article", "", ...parts));
}

/** @param {string} words */
function paragraph(words) {
  const lines = words.split("\n");
  if (!lines.every((line) => BULLET.test(line))) return element("p", "", words);
  return element("ul", "", ...lines.map((line) => element("li", "", line.replace(BULLET, ""))));
}

/**
 * Hide the page behind some words.
 * @param {string} title @param {string} words
 * @param {{label: string, act: () => void, key?: "Space"}} [way] A way on. Without a `key`, only a click takes it, so
 *   that a press meant for a trial can't.
 */
export function drawCurtain(title, words, way) {
  const article = element("article", "", element("h1", "", title), element("p", "", words));
  byId("curtain").replaceChildren(article);
  byId("curtain").hidden = false;
  if (!way) return;
  const onward = button(way.label, way.act, way.key);
  onward.classList.add("lit");
  article.append(onward);
  if (way.key) onward.focus();
}

export function liftCurtain() {
  byId("curtain").hidden = true;
}

export function isCurtained() {
  return !byId("curtain").hidden;
}

/** @param {string} words Nothing takes the banner away. */
export function showTrouble(words) {
  byId("trouble").hidden = !words;
  byId("trouble").textContent = words;
}

export function toggleFullScreen() {
  if (document.fullscreenElement) document.exitFullscreen();
  else document.documentElement.requestFullscreen();
}
