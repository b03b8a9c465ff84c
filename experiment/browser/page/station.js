// What is recorded about this browser's window and screen.

/** @import { Arrangement, Station } from "./types.js" */
import { chooseLayout } from "./layout.js";
import { scaled } from "./surface.js";
import { usualFrame } from "./timing.js";

/** @param {Arrangement[]} arrangements @param {number[]} frameLengths @returns {Station} */
export function measureStation(arrangements, frameLengths) {
  return {
    window: [scaled(innerWidth), scaled(innerHeight)],
    screen: [scaled(screen.width), scaled(screen.height)],
    device_pixel_ratio: devicePixelRatio,
    full_screen: document.fullscreenElement !== null,
    frame_ms: frameLengths,
    refresh_hz: 1000 / usualFrame(frameLengths),
    zooms: arrangements.flatMap((arrangement) => chooseLayout(arrangement)?.zoom ?? []),
  };
}
