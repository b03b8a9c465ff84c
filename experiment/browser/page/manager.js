// The manager's page: what `readerlab status` says, kept up to date, and who is reading now.

import { byId, element, sleep } from "./dom.js";

/**
 * @typedef {object} Row One reader in one condition.
 * @property {string} reader
 * @property {string} kind
 * @property {string} condition
 * @property {number} done
 * @property {number} planned
 * @property {number | null} minutes_left
 * @property {string | null} last_utc
 * @property {string} state
 * @property {string | null} may_go_on_utc
 */
/** @typedef {[reader: string, isPilot: boolean]} Person */
/** @typedef {{title: string, rows: Row[], linked: Person[], reading: Person[], notes: string[]}} Progress */

const PAUSE_MS = 2000;
const PAUSE_FOR_EACH_MS_OF_WORK = 10; // However large the study, this page takes little from its readers.

/** @param {Row[]} rows @param {"done" | "planned" | "minutes_left"} column */
function total(rows, column) {
  return rows.reduce((sum, row) => sum + (row[column] ?? 0), 0);
}

/** @param {number} minutes */
function duration(minutes) {
  return minutes > 90 ? `${(minutes / 60).toFixed(1)} h` : `${Math.ceil(minutes)} min`;
}

/** @param {string | null | undefined} utc */
function localTime(utc) {
  if (!utc) return "";
  return new Date(`${utc.replace(" ", "T")}Z`).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

/** A part for each condition. @param {Row[]} rows */
function progressBar(rows) {
  const parts = rows.map(({ condition, done, planned }) => {
    const filled = element("div");
    filled.style.width = `${(100 * done) / planned}%`;
    const part = element("div", "", filled);
    part.style.flex = String(planned);
    part.title = `${condition}: ${done} of ${planned}`;
    return part;
  });
  return element("div", "bar", ...parts);
}

/** @param {Person} person @param {Progress} progress */
function personRow([reader, isPilot], progress) {
  /** @param {Person[]} people */
  const isAmong = (people) => people.some((other) => other[0] === reader && other[1] === isPilot);
  const rows = progress.rows.filter((row) => row.reader === reader && (row.kind === "pilot") === isPilot);
  let state = rows[0]?.state ?? "not begun";
  if (rows[0]?.may_go_on_utc) state += ` until ${localTime(rows[0].may_go_on_utc)}`;
  const isReading = isAmong(progress.reading) && (state === "may go on" || state === "not begun");
  const minutes = total(rows, "minutes_left");
  const cells = [
    isPilot ? `${reader} (pilot)` : reader,
    isReading ? element("span", "reading", "reading now") : state,
    progressBar(rows),
    rows.length ? `${total(rows, "done")} / ${total(rows, "planned")}` : "",
    minutes ? duration(minutes) : "",
    localTime(
      rows
        .map((row) => row.last_utc ?? "")
        .sort()
        .at(-1),
    ),
    isAmong(progress.linked) ? "works" : "none",
  ];
  return element("tr", "", ...cells.map((cell) => element("td", "", cell)));
}

/** A note, with its commands set as code. @param {string} note */
function noteItem(note) {
  const parts = note.split(/`([^`]+)`/).map((part, index) => (index % 2 ? element("code", "", part) : part));
  return element("li", "", ...parts);
}

/** @param {Progress} progress */
function show(progress) {
  /** @type {Person[]} */
  const known = progress.rows.map((row) => [row.reader, row.kind === "pilot"]);
  const people = new Map([...known, ...progress.linked].map((person) => [JSON.stringify(person), person]));
  const counted = progress.rows.filter((row) => row.kind === "human" && row.state !== "excluded");
  const [done, planned] = [total(counted, "done").toLocaleString(), total(counted, "planned").toLocaleString()];
  byId("title").textContent = progress.title;
  byId("total").textContent = counted.length
    ? `Those who have begun have read ${done} of their ${planned} trials.`
    : "Nobody has read this study yet.";
  byId("readers").replaceChildren(...[...people.values()].map((person) => personRow(person, progress)));
  byId("attention").hidden = !progress.notes.length;
  byId("notes").replaceChildren(...progress.notes.map(noteItem));
}

/** Bring the page up to date, and return any trouble. */
async function refresh() {
  try {
    const response = await fetch("progress");
    if (!response.ok) return await response.text();
    show(await response.json());
    return "";
  } catch {
    return "You are offline, or the server has stopped. These figures may be out of date.";
  }
}

while (true) {
  const start = performance.now();
  const trouble = await refresh();
  byId("trouble").textContent = trouble;
  byId("trouble").hidden = !trouble;
  await sleep(Math.max(PAUSE_MS, PAUSE_FOR_EACH_MS_OF_WORK * (performance.now() - start)));
}
