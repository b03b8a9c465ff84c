// The questions, grouped by the image that they are about, or in feedback the table that takes their place.

/** @import { FeedbackRow, Field } from "./types.js" */
/** @import { Report } from "./cards.js" */
/** @import { Stage } from "./stage.js" */
import { Card } from "./cards.js";
import { byId, element } from "./dom.js";
import { putAt, scaled } from "./surface.js";

export class Panel {
  #root;
  #report;
  /** @type {Map<string, Card>} Cards outlast updates, so that a drag or a caret goes on undisturbed. */
  #cards = new Map();
  #contents = "";

  /** @param {HTMLElement} root @param {Report} report */
  constructor(root, report) {
    this.#root = root;
    this.#report = report;
  }

  clear() {
    this.#cards.clear();
    this.#contents = "";
    this.#root.replaceChildren();
  }

  /** @param {Stage} stage @param {boolean} isSettled */
  show({ screen, layout, viewport }, isSettled) {
    const focus = screen.kind === "trial" && screen.focus !== null ? screen.fields[screen.focus] : null;
    putAt(this.#root, layout.panel);
    this.#root.classList.toggle("beside", layout.isBeside);
    this.#root.classList.toggle("answered", screen.kind === "feedback");
    this.fill(screen.fields, screen.kind === "feedback" ? screen.rows : []);
    for (const field of screen.fields) {
      this.#cards.get(field.key)?.update(field, field === focus, viewport.zoom, isSettled);
    }
  }

  /** @param {Field[]} fields @param {FeedbackRow[]} rows */
  fill(fields, rows) {
    const asked = fields.filter((field) => field.kind !== "mark");
    asked.sort((one, other) => (one.image ?? Number.MAX_VALUE) - (other.image ?? Number.MAX_VALUE));
    const contents = JSON.stringify([asked.map((field) => field.key), rows]);
    if (contents === this.#contents) return;
    this.#contents = contents;
    this.#root.replaceChildren(...(rows.length ? [table(rows)] : this.#groups(asked)));
  }

  /** @param {Field[]} fields */
  #groups(fields) {
    /** @type {Map<string, HTMLElement>} */
    const groups = new Map();
    for (const field of fields) {
      let group = groups.get(field.heading);
      if (!group) {
        group = element("section", "", ...(field.heading ? [element("h2", "", field.heading)] : []));
        if (field.heading && field.image !== null) group.dataset.image = String(field.image);
        groups.set(field.heading, group);
      }
      const card = this.#cards.get(field.key) ?? new Card(field, this.#report);
      card.update(field, false, field.sample?.picture.zoom ?? 1, !this.#cards.has(field.key));
      this.#cards.set(field.key, card);
      group.append(card.element);
    }
    return [...groups.values()];
  }
}

/** @param {FeedbackRow[]} rows */
function table(rows) {
  const lines = rows.map(({ label, words }) => element("tr", "", element("th", "", label), element("td", "", words)));
  return element("table", "costs", ...lines);
}

/**
 * How many of the screen's pixels some questions or a table take, found by laying them out unseen.
 * @param {Field[]} fields @param {FeedbackRow[]} rows @param {number} width @param {boolean} isBeside
 */
export function panelHeight(fields, rows, width, isBeside) {
  if (!fields.length && !rows.length) return 0;
  const ruler = byId("ruler");
  const unseen = new Panel(ruler, () => {});
  ruler.style.width = `${width / devicePixelRatio}px`;
  ruler.classList.toggle("beside", isBeside);
  unseen.fill(fields, rows);
  const height = scaled(ruler.offsetHeight + 2);
  unseen.clear();
  return height;
}
