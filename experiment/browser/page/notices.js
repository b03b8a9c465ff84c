// The sitting's messages, and a banner for trouble.

/** @import { MessageScreen } from "./types.js" */
import { byId, element } from "./dom.js";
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

/** @param {string} words Nothing takes the banner away. */
export function showTrouble(words) {
  byId("trouble").hidden = !words;
  byId("trouble").textContent = words;
}
