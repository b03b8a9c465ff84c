// What the page itself has to say when reading can't go on. Each of these hides everything else.

import { button, byId, element } from "./dom.js";
import { isPinched, toggleFullScreen } from "./surface.js";

/**
 * Hide the page behind some words.
 * @param {string} title @param {string} words
 * @param {{label: string, act: () => void, key?: "Space"}} [way] A way on. Without a `key`, only a click takes it, so
 *   that a press meant for a trial can't.
 */
function drawCurtain(title, words, way) {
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

/** Say whether images can be shown exactly, and if not, tell the reader what to do. @param {boolean} fits */
export function checkRoom(fits) {
  if (isPinched()) {
    drawCurtain("The page is magnified", "That blurs the images. Pinch it back to its own size to go on.");
  } else if (!fits) {
    const words =
      "This study's images are never shrunk or cropped. Enlarge the window, or use a larger screen. " +
      "Zooming the browser out can help too: it makes the text smaller, but not the images.";
    const way = document.fullscreenElement ? undefined : { label: "Use the full screen", act: toggleFullScreen };
    drawCurtain("The images don't fit in this window", words, way);
  } else {
    liftCurtain();
  }
  return !isCurtained();
}

/** Before timed images that the reader may not be expecting. @param {() => void} act */
export function askIfReady(act) {
  drawCurtain("Ready?", "The next images are shown only briefly.", { label: "Show them", act, key: "Space" });
}

export function refuseBrowser() {
  const words =
    "The study can't be shown exactly here. Turn off any protection against fingerprinting for this site, " +
    "or use another browser.";
  drawCurtain("This browser changes pixels", words);
}

/** @param {"stopped" | "elsewhere" | "refused"} reason @param {string} words The server's. */
export function showEnding(reason, words) {
  const act = () => location.reload();
  if (reason === "stopped") {
    const saved = "Every answer that you confirmed is saved. You can close this tab, and come back by the same link.";
    drawCurtain("Stopped", saved, { label: "Go on reading", act });
  } else if (reason === "elsewhere") {
    drawCurtain("Open somewhere else", words, { label: "Read here instead", act });
  } else {
    drawCurtain("You can't go on here", words);
  }
}
