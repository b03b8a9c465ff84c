// One trial or feedback screen as it is on the page: its layout, the view that its images share, and its clock.

/** @import { ImageScreen, Point, TimedDeed, Deed } from "./types.js" */
/** @import { Layout } from "./layout.js" */
/** @import { Resampler } from "./resampling.js" */
import { holds } from "./boxes.js";
import { Viewport, sliceCount } from "./viewport.js";

export class Stage {
  #earlierSeconds;
  /** @type {number | null} When the reader could first answer, on the page's clock. */
  #onset = null;
  marksHidden = false;
  isDraggingView = false;

  /**
   * @param {ImageScreen} screen
   * @param {Layout} layout
   * @param {Resampler[]} images There are none once timed ones have gone.
   * @param {number} earlierSeconds How long this screen was up before a reload.
   */
  constructor(screen, layout, images, earlierSeconds) {
    this.screen = screen;
    this.layout = layout;
    this.images = images;
    this.#earlierSeconds = earlierSeconds;
    const [low, high] = screen.pictures[0]?.window ?? [0, 1];
    this.viewport = new Viewport(screen.arrangement, layout.panes[0], layout.zoom, { low, high });
  }

  get arrangement() {
    return this.screen.arrangement;
  }

  get canScroll() {
    return this.arrangement.scroll && sliceCount(this.arrangement) > 1;
  }

  /** Feedback keeps its trial's window, and turns to the slice of the first signal. @param {Stage | null} trial */
  followOn(trial) {
    if (this.screen.kind !== "feedback") return;
    if (trial?.images.length) this.viewport.window = trial.viewport.window;
    const z = this.screen.truth.find((truth) => truth.outline)?.outline?.position.z;
    if (z !== undefined) this.viewport.turnTo(Math.round(z));
  }

  /** @param {Layout} layout */
  move(layout) {
    this.layout = layout;
    this.viewport.resize(layout.panes[0], layout.zoom);
  }

  /** @param {number} time */
  startClock(time) {
    this.#onset ??= time;
  }

  /** Whether this screen could be seen by a time. What was pressed earlier was meant for the one before. */
  wasUpAt(/** @type {number} */ time) {
    return this.#onset !== null && time >= this.#onset;
  }

  /** @param {number} time */
  logView(time) {
    if (this.images.length) this.viewport.log(this.#secondsAt(time), this.isDraggingView);
  }

  /** A deed with its time, and the changes of view that came before it. @param {Deed} deed @param {number} time */
  stamped(deed, time) {
    this.logView(time);
    return /** @type {TimedDeed} */ ({ ...deed, seconds: this.#secondsAt(time), viewing: this.viewport.takeLog() });
  }

  /** The image whose pane holds a screen pixel, or null. @param {Point} point */
  paneUnder(point) {
    const image = this.layout.panes.findIndex((pane) => holds(pane, point));
    return image < 0 ? null : image;
  }

  /** @param {number} image */
  whole(image) {
    return this.viewport.wholeIn(this.layout.panes[image]);
  }

  /** @param {number} time */
  #secondsAt(time) {
    return this.#earlierSeconds + Math.max(time - (this.#onset ?? time), 0) / 1000;
  }
}
