// Making elements. Text only ever goes in as text, so nothing that a user wrote can become markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * A button that never takes the keyboard, since Space and Return have meanings of their own.
 * @param {string} label
 * @param {(event: MouseEvent) => void} onClick
 * @param {string} key The key that does the same.
 */
export function button(label, onClick, key = "") {
  const made = element("button", "", label);
  if (key) made.append(element("kbd", "", key));
  made.tabIndex = -1;
  made.onmousedown = (event) => event.preventDefault();
  made.onclick = onClick;
  return made;
}

/**
 * Report where along a track the pointer is, from 0 to 1, when it is pressed and as it is dragged.
 * @param {HTMLElement} track
 * @param {(fraction: number, dragging: boolean) => void} onSlide
 */
export function followTrack(track, onSlide) {
  /** @param {PointerEvent} event */
  function fractionAt(event) {
    const { left, width } = track.getBoundingClientRect();
    return clamp((event.clientX - left) / width, 0, 1);
  }
  track.onpointerdown = (event) => {
    if (event.button !== 0) return;
    track.setPointerCapture(event.pointerId);
    onSlide(fractionAt(event), false);
  };
  track.onpointermove = (event) => {
    if (track.hasPointerCapture(event.pointerId)) onSlide(fractionAt(event), true);
  };
}

/**
 * @param {HTMLElement} part
 * @param {number} fraction How far along its track it goes.
 */
export function along(part, fraction) {
  part.style.left = `${100 * fraction}%`;
  return part;
}

/** @param {number} value @param {number} least @param {number} most */
export function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

/** @param {number} milliseconds @returns {Promise<void>} */
export function sleep(milliseconds) {
  return new Promise((wake) => setTimeout(wake, milliseconds));
}

/** @returns {Promise<number>} The time of the screen's next frame. What is drawn then appears in that frame. */
export function nextFrame() {
  return new Promise(requestAnimationFrame);
}
