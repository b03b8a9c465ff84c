// Starts a reader's page: check that this browser leaves pixels alone, measure its frames, and begin.

import { refuseBrowser } from "./curtains.js";
import { button, byId } from "./dom.js";
import { Reading } from "./reading.js";
import { fitSurface, keepsPixels, toggleFullScreen, watchSurface } from "./surface.js";
import { measureFrames } from "./timing.js";

const BEAT_MS = 5000;
// A tab that is left open falls silent, which frees the reader for the window. If they come back here instead, the
// sitting opens again as it does after a restart. A cine's log must go on being sent.
const DESERTED_MS = 10 * 60 * 1000;

fitSurface();
if (keepsPixels()) {
  byId("full-screen").append(button("Full screen", toggleFullScreen));
  const reading = new Reading(await measureFrames());
  const { connection } = reading;
  fitSurface();
  watchSurface(() => reading.resize());
  let lastUsed = performance.now();
  for (const kind of ["keydown", "pointermove", "wheel"]) addEventListener(kind, () => (lastUsed = performance.now()));
  setInterval(() => {
    if (performance.now() - lastUsed < DESERTED_MS || reading.isPlaying) reading.beat();
  }, BEAT_MS);
  // Another tab may have taken over while this one was behind it.
  for (const kind of ["offline", "focus"]) addEventListener(kind, () => connection.ping());
  addEventListener("beforeunload", (event) => {
    if (connection.isOffline && !connection.isSettled) event.preventDefault();
  });
  addEventListener("pagehide", () => {
    reading.beat();
    connection.abandon();
  });
  addEventListener("pageshow", (event) => {
    if (event.persisted) location.reload();
  });
  connection.run();
} else {
  refuseBrowser();
}
