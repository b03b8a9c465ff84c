// Holds the images on screen and the next trial's, in memory only. A volume comes whole, so scrolling never waits.

/** @import { Download } from "./types.js" */
import { sleep } from "./dom.js";
import { Resampler } from "./resampling.js";

const RETRY_MS = 500;
const VALUES_AT_ONCE = 2 ** 20;

export class Downloads {
  /** @type {Map<string, {image: Promise<Resampler | null>, control: AbortController}>} */
  #held = new Map();

  /**
   * Forget every image but these.
   * @param {Download[]} wanted
   */
  keepOnly(wanted) {
    for (const [name, { control }] of this.#held) {
      if (wanted.some((download) => download.name === name)) continue;
      control.abort();
      this.#held.delete(name);
    }
  }

  /**
   * The images, which are fetched unless they have been. It is null if they stop being wanted first.
   * @param {Download[]} downloads
   */
  async get(downloads) {
    const images = await Promise.all(downloads.map((download) => this.#one(download)));
    return images.every((image) => image !== null) ? images : null;
  }

  /** @param {Download} download */
  #one(download) {
    let held = this.#held.get(download.name);
    if (!held) {
      const control = new AbortController();
      held = { image: fetchImage(download, control.signal), control };
      this.#held.set(download.name, held);
    }
    return held.image;
  }
}

/** @param {Download} download @param {AbortSignal} signal */
async function fetchImage({ name, shape, greys, planes }, signal) {
  const bytes = shape.reduce((product, length) => product * length, greys ? 1 : 4);
  while (!signal.aborted) {
    try {
      const response = await fetch(`images/${name}`, { signal });
      const buffer = await response.arrayBuffer();
      if (response.ok && buffer.byteLength === bytes) {
        if (greys) return new Resampler(new Uint8Array(buffer), shape);
        return new Resampler(new Float32Array(planes ? await joinPlanes(buffer) : buffer), shape);
      }
    } catch {
      // The connection tells the reader that they are offline.
    }
    await sleep(RETRY_MS);
  }
  return null;
}

/**
 * Put together four-byte values that were sent a byte of each at a time. It pauses, since a trial is being read.
 * @param {ArrayBuffer} buffer
 */
async function joinPlanes(buffer) {
  const count = buffer.byteLength / 4;
  const [first, second, third, fourth] = [0, 1, 2, 3].map((plane) => new Uint8Array(buffer, plane * count, count));
  const values = new Uint32Array(count);
  for (let start = 0; start < count; start += VALUES_AT_ONCE) {
    const end = Math.min(start + VALUES_AT_ONCE, count);
    for (let at = start; at < end; at++) {
      values[at] = first[at] | (second[at] << 8) | (third[at] << 16) | (fourth[at] << 24);
    }
    await sleep(0);
  }
  return values.buffer;
}
