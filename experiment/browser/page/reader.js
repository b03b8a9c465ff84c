// Starts a reader's page: check that this browser leaves pixels alone, measure its frames, and begin.

import { button, byId } from "./dom.js";
import { drawCurtain, toggleFullScreen } from "./notices.js";
import { Reading } from "./reading.js";
import { fitSurface, keepsPixels, watchSurface } from "./surface.js";
import { measureFrames } from "./timing.js";

const BEAT_MS = 5000;

fitSurface();
if (keepsPixels()) {
  byId("full-screen").append(button("Full screen", toggleFullScreen));
  const reading = new Reading(await measureFrames());
  const { connection } = reading;
  fitSurface();
  watchSurface(() => reading.resize());
  setInterval(() => reading.beat(), BEAT_MS);
  addEventListener("offline", () => connection.ping());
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
  drawCurtain(
    "This browser changes pixels",
    "The study can't be shown exactly here. Turn off any protection against fingerprinting for this site, " +
      "or use another browser.",
  );
}
