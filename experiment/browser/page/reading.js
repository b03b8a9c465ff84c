// A sitting on the page: draw each state that the server gives, and pass on what the reader does.

/** @import { Arrangement, Deed, ImageScreen, State, TrialScreen } from "./types.js" */
import { showBars } from "./bars.js";
import { Connection } from "./connection.js";
import { Controls } from "./controls.js";
import { askIfReady, checkRoom, liftCurtain, showEnding } from "./curtains.js";
import { byId, nextFrame } from "./dom.js";
import { Downloads } from "./downloads.js";
import { chooseLayout } from "./layout.js";
import { showMessage, showTrouble } from "./notices.js";
import { paintStage } from "./painting.js";
import { Panel } from "./panel.js";
import { Stage } from "./stage.js";
import { measureStation } from "./station.js";
import { clearSurface, fitSurface } from "./surface.js";
import { measureFrames, present } from "./timing.js";

const LOADING_NOTICE_MS = 300;

export class Reading {
  #frameLengths;
  #downloads = new Downloads();
  #panel = new Panel(byId("panel"), (deed, event) => this.#report(deed, event));
  #controls = new Controls({
    report: (deed, event) => this.#report(deed, event),
    goOn: () => this.#goOn(),
    stop: () => this.connection.stop(),
    redraw: () => this.#redraw(),
  });
  connection = new Connection({
    station: () => measureStation(this.#arrangements, this.#frameLengths),
    onOpen: ({ arrangements }) => {
      this.#arrangements = arrangements;
      this.#isAttending = false;
    },
    onState: (state, isNewScreen) => this.#receive(state, isNewScreen),
    onTrouble: showTrouble,
    onEnd: (reason, words) => this.#end(reason, words),
  });
  /** @type {Arrangement[]} */
  #arrangements = [];
  /** @type {State | null} */
  #state = null;
  /** Counts screens, so that work for one that has gone can tell. */
  #turn = 0;
  /** @type {Stage | null} The current screen's, once it is up. */
  #stage = null;
  /** @type {Stage | null} */
  #lastStage = null;
  /** @type {"" | "unfit" | "asked" | "loading"} What the current screen is waiting for, if it isn't up. */
  #waiting = "";
  /** Whether the reader has done something since the page connected, and so is there to see timed images. */
  #isAttending = false;
  #isDrawingDue = false;
  /** @type {Promise<void> | null} */
  #presenting = null;

  /** @param {number[]} frameLengths */
  constructor(frameLengths) {
    this.#frameLengths = frameLengths;
  }

  /** Whether a cine is being seen. */
  get isPlaying() {
    return Boolean(this.#stage?.viewport.playing) && !document.hidden;
  }

  /** Keep the sitting open, and hand over the log of the view before it grows long. */
  beat() {
    if (this.#stage?.screen.kind === "trial") this.#report({ kind: "look" });
    this.connection.ping();
  }

  /** The window has another size, or is on another screen. */
  async resize() {
    if (document.body.classList.contains("timed")) await this.#presenting; // It would wipe a timed image.
    fitSurface();
    const screen = this.#state?.screen;
    if (!screen) return;
    if (this.#stage) {
      const layout = this.#layoutFor(this.#stage.screen);
      if (layout) this.#stage.move(layout);
      this.#draw();
    } else if (this.#waiting === "unfit" || screen.kind === "message") {
      this.#enter();
    }
    this.#frameLengths = await measureFrames();
  }

  /** @param {State} state @param {boolean} isNewScreen */
  #receive(state, isNewScreen) {
    const { screen } = state;
    this.#state = state;
    if (isNewScreen) {
      this.#enter();
    } else if (screen.kind === "trial" && this.#waiting === "asked" && this.connection.isSettled) {
      this.#presenting = this.#present(screen, state);
    } else if (screen.kind !== "message" && this.#stage) {
      // No mark is changed unseen.
      if (JSON.stringify(screen.fields) !== JSON.stringify(this.#stage.screen.fields)) this.#stage.marksHidden = false;
      this.#stage.screen = screen;
      this.#draw();
    }
  }

  async #enter() {
    if (!this.#state) return;
    const { screen, images, upcoming } = this.#state;
    const turn = this.#clear();
    this.#downloads.keepOnly([...images, ...upcoming]);
    if (screen.kind === "message") {
      const fits = screen.last || this.#arrangements.every((arrangement) => chooseLayout(arrangement));
      if (checkRoom(fits)) showMessage(screen);
      showBars(screen, null, this.#press);
      document.body.dataset.showing = screen.id;
    } else if (!this.#layoutFor(screen)) {
      this.#waiting = "unfit";
    } else if (screen.kind === "trial" && screen.timing) {
      this.#askForTimedImages();
    } else {
      const stage = await this.#stageFor(screen, this.#state, turn);
      if (!stage) return;
      stage.followOn(this.#lastStage);
      await this.#raise(stage, turn);
      this.#downloads.get(upcoming);
    }
  }

  /** Take the last screen away, and return the new one's turn. */
  #clear() {
    this.#lastStage = this.#stage ?? this.#lastStage;
    this.#stage = null;
    this.#waiting = "";
    this.#controls.enter(null);
    this.#panel.clear();
    delete document.body.dataset.showing;
    clearSurface();
    showMessage(null);
    showBars(null, null, this.#press);
    return ++this.#turn;
  }

  /** A screen's stage, once its images are here. @param {ImageScreen} screen @param {State} state @param {number} turn */
  async #stageFor(screen, state, turn) {
    this.#waiting = "loading";
    const notice = setTimeout(() => (byId("loading").hidden = false), LOADING_NOTICE_MS);
    const images = await this.#downloads.get(state.images);
    clearTimeout(notice);
    byId("loading").hidden = true;
    if (!images || turn !== this.#turn) return null;
    const layout = this.#layoutFor(screen);
    if (!layout) this.#waiting = "unfit";
    return layout && new Stage(screen, layout, images, this.connection.secondsSoFar);
  }

  /** Put a stage up, and start its clock when it appears. @param {Stage} stage @param {number} turn */
  async #raise(stage, turn) {
    this.#stage = stage;
    this.#waiting = "";
    this.#controls.enter(stage);
    this.#draw();
    stage.startClock(await nextFrame());
    if (turn !== this.#turn) return;
    document.body.dataset.showing = stage.screen.id;
    stage.logView(0);
    if (stage.viewport.playing) this.#redraw();
  }

  #askForTimedImages() {
    const ask = () => {
      liftCurtain();
      this.#isAttending = true;
      this.#waiting = "asked";
      this.connection.send({ kind: "begin", seconds: 0, viewing: [] });
    };
    if (this.#isAttending && !document.hidden) ask();
    else askIfReady(ask);
  }

  /** @param {TrialScreen} screen @param {State} state */
  async #present(screen, state) {
    const turn = this.#turn;
    const stage = await this.#stageFor(screen, state, turn);
    if (!stage || !screen.timing) return;
    document.body.classList.add("timed");
    const { exposures, dropped, time } = await present(stage, screen.timing, this.#frameLengths);
    document.body.classList.remove("timed");
    this.#downloads.keepOnly([]);
    if (turn !== this.#turn) return;
    this.connection.send({ kind: "shown", exposures, dropped_frames: dropped, seconds: 0, viewing: [] });
    stage.images = [];
    stage.startClock(time);
    await this.#raise(stage, turn);
  }

  /** @param {ImageScreen} screen */
  #layoutFor(screen) {
    const layout = chooseLayout(screen.arrangement, screen.kind === "feedback" ? screen.rows : []);
    return checkRoom(layout !== null) ? layout : null;
  }

  #draw() {
    const stage = this.#stage;
    if (!stage) return;
    paintStage(stage);
    showBars(stage.screen, stage, this.#press);
    this.#panel.show(stage, this.connection.isSettled);
  }

  /** Draw a change of view in the next frame, and keep a cine going. */
  async #redraw() {
    if (this.#isDrawingDue) return;
    this.#isDrawingDue = true;
    const time = await nextFrame();
    this.#isDrawingDue = false;
    const stage = this.#stage;
    if (!stage) return;
    stage.viewport.play(time);
    this.#draw();
    stage.logView(time);
    // Pictures of the signal follow the reader's window.
    const hasExamples = stage.arrangement.sample_width || stage.arrangement.reference_width;
    if (hasExamples && stage.viewport.hasNewWindow && !stage.isDraggingView) this.#report({ kind: "look" });
    if (stage.viewport.playing) this.#redraw();
  }

  /** @type {(key: string, event: MouseEvent) => void} */
  #press = (key, event) => this.#controls.click(key, event);

  /** Offline, nothing is taken whose effect the reader couldn't see. @param {Deed} deed @param {Event} [event] */
  #report(deed, event) {
    const stage = this.#stage;
    const time = event?.timeStamp ?? performance.now();
    if (stage?.screen.kind !== "trial" || !stage.wasUpAt(time)) return;
    if (this.connection.isOffline && deed.kind !== "look" && deed.kind !== "write") return;
    this.#isAttending ||= deed.kind !== "look";
    this.connection.send(stage.stamped(deed, time));
  }

  #goOn() {
    if (!document.body.dataset.showing || this.connection.isOffline) return;
    this.#isAttending = true;
    this.connection.send({
      kind: "continue",
      station: measureStation(this.#arrangements, this.#frameLengths),
      seconds: 0,
      viewing: [],
    });
  }

  /** @param {"stopped" | "elsewhere" | "refused"} reason @param {string} words */
  #end(reason, words) {
    this.#clear();
    this.#state = null;
    this.#downloads.keepOnly([]);
    showEnding(reason, words);
  }
}
