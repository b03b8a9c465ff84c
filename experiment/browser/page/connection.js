// Sends what the reader does, in order and until the server has taken it, and passes on the states that come back.

/** @import { FirstState, Input, State, Station, TimedDeed } from "./types.js" */
import { sleep } from "./dom.js";

/**
 * @typedef {object} Listener
 * @property {() => Station} station
 * @property {(state: FirstState) => void} onOpen
 * @property {(state: State, isNewScreen: boolean) => void} onState
 * @property {(words: string) => void} onTrouble The words are empty once it is over.
 * @property {(reason: "stopped" | "elsewhere" | "refused", words: string) => void} onEnd
 */

const SLOW_MS = 2000;
const GIVE_UP_MS = 15000;
const RETRY_MS = 500;
const RETRY_IF_REFUSED_MS = 2000;
const BATCH_CHARACTERS = 60000; // The most that a browser will still send as its page closes.
const BATCH_INPUTS = 200;
const SLOW = "Waiting for the server…";
const OFFLINE =
  "You are offline, or the server has stopped. Keep this page open: it will go on by itself, with your answer as it is.";

class Refused extends Error {
  /** @param {number} status @param {string} words */
  constructor(status, words) {
    super(words);
    this.status = status;
  }
}

export class Connection {
  #listener;
  #tab = crypto.randomUUID();
  #count = 0;
  /** @type {Input[]} Inputs that the server has not yet said that it took. */
  #queue = [];
  #inFlight = 0;
  /** @type {Input[]} Every input on this screen, for a server that has forgotten them. */
  #journal = [];
  /** @type {State | null} */
  #state = null;
  #isOpen = false;
  #isReplaying = false;
  #isStopping = false;
  #hasEnded = false;
  #isDue = false;
  #wake = () => {};
  #warning = "";
  isOffline = false;

  /** @param {Listener} listener */
  constructor(listener) {
    this.#listener = listener;
  }

  /** Whether the latest state reflects all that the reader has done. */
  get isSettled() {
    return this.#queue.every((input) => input.kind === "look");
  }

  /** The time that the current screen had been up for at its last input, perhaps before a reload. */
  get secondsSoFar() {
    return this.#journal.at(-1)?.seconds ?? 0;
  }

  /** @param {TimedDeed} deed */
  send(deed) {
    if (!this.#state) return;
    const input = { ...deed, number: ++this.#count, screen: this.#state.screen.id };
    const last = this.#queue.length > this.#inFlight ? this.#queue.at(-1) : undefined;
    if (last && supersedes(input, last)) {
      this.#queue.pop();
      this.#journal.pop();
    }
    this.#queue.push(input);
    this.#journal.push(input);
    this.#wake();
  }

  /** Tell the server that this tab is still here. */
  ping() {
    this.#isDue = true;
    this.#wake();
  }

  /** End the sitting, once all that was done has been taken. */
  stop() {
    this.#isStopping = true;
    this.#wake();
  }

  /** The page is closing or reloading, so there will be no reply. */
  abandon() {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    navigator.sendBeacon("inputs", JSON.stringify({ tab: this.#tab, inputs: this.#nextBatch() }));
    navigator.sendBeacon("leave", JSON.stringify({ tab: this.#tab, may_return: true }));
  }

  async run() {
    while (!this.#hasEnded) {
      if (this.#isOpen && !this.#queue.length && !this.#isDue && !this.#isStopping) {
        await new Promise((wake) => (this.#wake = () => wake(null)));
      }
      const slow = setTimeout(() => this.#listener.onTrouble(this.isOffline ? OFFLINE : SLOW), SLOW_MS);
      try {
        await this.#exchange();
        this.isOffline = false;
        this.#listener.onTrouble(this.#warning);
      } catch (error) {
        await this.#recover(error);
      } finally {
        clearTimeout(slow);
      }
    }
  }

  async #exchange() {
    if (!this.#isOpen) return this.#open();
    if (this.#isStopping && !this.#queue.length) {
      await this.#post("leave", { may_return: false });
      return this.#end("stopped", "");
    }
    const inputs = this.#nextBatch();
    this.#inFlight = inputs.length;
    /** @type {State} */
    const state = await this.#post("inputs", { inputs });
    this.#queue = this.#queue.filter((input) => input.number > state.taken);
    this.#inFlight = 0;
    this.#isDue = false;
    this.#receive(state);
  }

  async #open() {
    const before = this.#state;
    const resume = before !== null && before.screen.kind !== "message";
    /** @type {FirstState} */
    const state = await this.#post("open", { station: this.#listener.station(), take_over: !before, resume });
    this.#isOpen = true;
    this.#inFlight = 0;
    this.#listener.onOpen(state);
    if (before?.trial && before.trial === state.trial && !state.journal.length) {
      this.#replay(state);
      return;
    }
    this.#receive(state, state.journal);
    if (before?.screen.kind === "trial" && !before.trial) {
      this.#warning =
        "The connection was lost after you went back, so check this trial. The last may be as it first was.";
    }
  }

  /** @param {State} state A new sitting's, which is at the trial that the reader is in the middle of. */
  #replay(state) {
    this.#state = state;
    this.#journal = this.#journal.map((input) => ({
      ...input,
      ...(input.kind === "begin" && { resumed: true }),
      number: ++this.#count,
      screen: state.screen.id,
    }));
    this.#queue = [...this.#journal];
    this.#isReplaying = this.#isDue = true;
  }

  /** @param {State} state @param {Input[]} journal */
  #receive(state, journal = []) {
    const isNewScreen = state.screen.id !== this.#state?.screen.id;
    this.#state = state;
    if (isNewScreen) {
      this.#queue = [];
      this.#journal = journal;
      this.#warning = "";
    }
    // Half-way through a replay, the state would show only part of the answer.
    this.#isReplaying &&= this.#queue.length > 0;
    if (!this.#isReplaying && !this.#hasEnded) this.#listener.onState(state, isNewScreen);
    // The server closes a sitting that has come to its last screen.
    if (state.screen.kind === "message" && state.screen.last) this.#hasEnded = true;
  }

  #nextBatch() {
    const batch = [];
    let characters = 0;
    for (const input of this.#queue.slice(0, BATCH_INPUTS)) {
      characters += JSON.stringify(input).length;
      if (batch.length && characters > BATCH_CHARACTERS) break;
      batch.push(input);
    }
    return batch;
  }

  /** @param {string} path @param {object} message */
  async #post(path, message) {
    const body = JSON.stringify({ tab: this.#tab, ...message });
    const response = await fetch(path, { method: "POST", body, signal: AbortSignal.timeout(GIVE_UP_MS) });
    if (response.ok) return response.json();
    // A proxy's own error page says only that it can't reach the server.
    const isOurs = response.headers.get("content-type")?.startsWith("text/plain");
    throw isOurs ? new Refused(response.status, await response.text()) : new Error(OFFLINE);
  }

  /** @param {unknown} error The statuses are those of refusals.py. */
  async #recover(error) {
    const refused = error instanceof Refused ? error : null;
    if (refused?.status === 410) {
      this.#isOpen = false;
    } else if (refused && refused.status < 500 && refused.status !== 429) {
      this.#end(refused.status === 409 ? "elsewhere" : "refused", refused.message);
    } else {
      this.isOffline = refused?.status !== 429;
      this.#listener.onTrouble(refused?.message ?? OFFLINE);
      await sleep(refused ? RETRY_IF_REFUSED_MS : RETRY_MS);
    }
  }

  /** @param {"stopped" | "elsewhere" | "refused"} reason @param {string} words */
  #end(reason, words) {
    this.#hasEnded = true;
    this.#listener.onTrouble("");
    this.#listener.onEnd(reason, words);
  }
}

/**
 * Whether an input makes the one before it needless, as the next step of a drag does.
 * @param {Input} input
 * @param {Input} last
 */
function supersedes(input, last) {
  const goesOn = input.kind === "drag" || input.kind === "write" || (input.dragging === true && last.dragging === true);
  return goesOn && input.kind === last.kind && input.field === last.field && !last.viewing.length;
}
