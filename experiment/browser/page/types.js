// The shapes that cross the network. screens.py, states.py and messages.py say what each key means.

/** @typedef {{left: number, top: number, width: number, height: number}} Box Whole pixels of the screen itself. */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {{low: number, high: number}} GreyWindow The values shown as black and as white. */
/** @typedef {[key: string, meaning: string]} Hint */
/** @typedef {{shape: number[], row_height: number}} Raster */
/** @typedef {Raster & {id: string, zoom: number, window: [number, number]}} Picture */
/** @typedef {{position: Point & {z?: number}, radius: number, is_round: boolean, lines: Point[][], depth: number}} Outline */
/** @typedef {{picture: Picture, label: string, outline: Outline | null, greys: string}} Example */
/** @typedef {{amount: number, unit: "ms" | "frames"}} Length */
/** @typedef {{gap: Length, exposure: Length}} Timing */
/** @typedef {{label: string, words: string}} FeedbackRow */

/**
 * @typedef {object} Field
 * @property {"mark" | "slider" | "options" | "flag" | "text"} kind
 * @property {string} key
 * @property {string} heading
 * @property {number | null} image
 * @property {number | null} mark
 * @property {string[]} names
 * @property {string} label
 * @property {Record<string, [number, number]>} ranges
 * @property {Record<string, number | undefined>} values
 * @property {string} caption
 * @property {{value: number, label: string}[]} ticks
 * @property {string[]} ends
 * @property {string} unit
 * @property {string[]} options
 * @property {string} text
 * @property {Example | null} sample
 * @property {boolean} of_absent_signal
 * @property {Outline | null} outline
 */

/**
 * @typedef {object} Arrangement
 * @property {number} images
 * @property {number[]} shape
 * @property {number} row_height
 * @property {number} zoom
 * @property {boolean} fit
 * @property {("window" | "zoom" | "pan")[]} tools
 * @property {(GreyWindow & {name: string})[]} presets
 * @property {boolean} scroll
 * @property {number | null} cine_hz
 * @property {number} start_slice
 * @property {boolean} in_turn
 * @property {Field[]} questions
 * @property {number} reference_width
 * @property {number} sample_width
 * @property {Point[]} cues
 * @property {Hint[]} hints
 */

/**
 * @typedef {object} MessageScreen
 * @property {"message"} kind
 * @property {string} id
 * @property {string} title
 * @property {string} body
 * @property {Example[]} examples
 * @property {boolean} last
 */

/**
 * @typedef {object} TrialScreen
 * @property {"trial"} kind
 * @property {string} id
 * @property {Arrangement} arrangement
 * @property {Picture[]} pictures
 * @property {Timing | null} timing
 * @property {Example | null} reference
 * @property {string} progress
 * @property {string} prompt
 * @property {string} notice
 * @property {number | null} choice
 * @property {Field[]} fields
 * @property {number | null} focus
 * @property {number | null} mark_in_focus
 * @property {object | null} new_mark
 * @property {boolean} needs_confirming
 * @property {boolean} complete
 * @property {boolean} can_go_back
 * @property {Hint[]} hints
 */

/**
 * @typedef {object} FeedbackScreen
 * @property {"feedback"} kind
 * @property {string} id
 * @property {Arrangement} arrangement
 * @property {Picture[]} pictures
 * @property {number | null} choice
 * @property {Field[]} fields
 * @property {string} verdict
 * @property {{image: number, outline: Outline | null, label: string}[]} truth
 * @property {FeedbackRow[]} rows
 */

/** @typedef {TrialScreen | FeedbackScreen} ImageScreen */
/** @typedef {MessageScreen | ImageScreen} AnyScreen */
/** @typedef {{name: string, shape: number[], greys: boolean, planes: boolean}} Download */

/**
 * @typedef {object} State
 * @property {string | null} trial
 * @property {number} taken
 * @property {AnyScreen} screen
 * @property {Download[]} images
 * @property {Download[]} upcoming
 */

/** @typedef {State & {arrangements: Arrangement[], journal: Input[]}} FirstState */
/** @typedef {GreyWindow & Point & {seconds: number, tool: string, zoom: number, slice: number}} ViewChange */
/** @typedef {{kind: string, [detail: string]: unknown}} Deed What the reader did. */
/** @typedef {Deed & {seconds: number, viewing: ViewChange[]}} TimedDeed */
/** @typedef {TimedDeed & {number: number, screen: string}} Input */

/**
 * @typedef {object} Station
 * @property {[number, number]} window
 * @property {[number, number]} screen
 * @property {number} device_pixel_ratio
 * @property {boolean} full_screen
 * @property {number[]} frame_ms
 * @property {number} refresh_hz
 * @property {number[]} zooms
 */

export {};
