"""What a sitting asks a front end to show. Every screen is plain JSON.

Positions are in image pixels, from the centre of the first pixel, and images are counted from 0 in the order shown.
No screen names a case or a condition, and only a feedback screen says anything of the truth.
"""

import math
from typing import Literal, TypedDict

from readerlab.protocols.display import Tool
from readerlab.protocols.questions import QuestionKind

UNEVEN_ROWS_FROM = 3
"""Rows of this many screen pixels or more are drawn as solid blocks, even if some must be one taller than others."""


class Raster(TypedDict):
    """What gives an image its proportions on screen, which are those that it has in the patient."""

    shape: list[int]
    """(rows, columns), or (slices, rows, columns)."""
    row_height: float
    """A pixel's height over its width. A zoom is the number of screen pixels across that width."""


class Picture(Raster):
    """Pixel values, which `Sitting.pixels` gives at their full depth for as long as the screen is current.

    A front end turns them into grey levels with `Window.grey`, and only then applies its display's calibration.
    """

    id: str
    zoom: int
    window: list[float]
    """The values that start as black and as white."""


Line = list[dict[str, float]]
"""Positions in the plane, to be joined in order."""


class Outline(TypedDict):
    """A place on an image, with a ring around it if it is round and its radius isn't 0, and with any lines."""

    position: dict[str, float]
    """In a volume, an outline without a `z` is on every slice."""
    radius: float
    """In pixel widths."""
    is_round: bool
    lines: list[Line]
    """They show its angle, and a shape that isn't round."""
    depth: float
    """How many slices either side of its own also show it, drawn so that they can be told from its own."""


class Example(TypedDict):
    """A picture of the signal alone. It has one slice, and comes as grey levels.

    On a trial it follows the window that an action last reported, and a changed picture has a new ID.
    """

    picture: Picture
    label: str
    outline: Outline | None


class Preset(TypedDict):
    """A named window."""

    name: str
    low: float
    high: float


class Arrangement(Raster):
    """What a trial needs room for, and how its images may be viewed. It stays the same through a condition.

    A trial's images share one view, which starts afresh with each screen. Feedback keeps only the window.
    """

    images: int
    zoom: int
    """The starting zoom, unless `fit` is set. With the zoom tool, images that don't fit at it start fitted."""
    fit: bool
    """Whether images start as large as there is room for."""
    tools: list[Tool]
    """What the reader may change."""
    presets: list[Preset]
    """The reader may pick these even without the window tool. The first is the starting window, if there are any."""
    scroll: bool
    """Whether the reader may go through a volume's slices by hand, which stops any cine."""
    cine_hz: float | None
    """Slices a second at which a volume plays, to and fro, from when it appears."""
    start_slice: int
    in_turn: bool
    questions: list["Field"]
    """The fields, other than marks, of a trial that shows all that it can at once. They are unanswered."""
    reference_width: int
    """In screen pixels. It is the widest of any condition's, so that the images never move."""
    sample_width: int
    """Likewise for a field's `sample`. It is 0 if no field has one."""
    cues: list[dict[str, float]]


def has_slices(raster: Raster) -> bool:
    """Whether an image has more than one slice."""
    return math.prod(raster["shape"][:-2]) > 1


def can_scroll(arrangement: Arrangement) -> bool:
    """Whether the reader can go through slices by hand."""
    return arrangement["scroll"] and has_slices(arrangement)


class Tick(TypedDict):
    """A labelled place along a slider."""

    value: float
    label: str


class Field(TypedDict):
    """One question, with as much of its answer as has been given.

    A slider, a list of options or a flag has one name. An option's value is its number from 1, and a flag's is 0 or 1.
    """

    kind: QuestionKind
    image: int | None
    """None if it is about the whole trial."""
    mark: int | None
    """Which of the reader's free marks it belongs to. Only the mark in focus has its other fields on screen."""
    names: list[str]
    label: str
    required: bool
    ranges: dict[str, list[float]]
    values: dict[str, float]
    caption: str
    """The answer in words: a slider's value and unit, or a free mark's rating, which goes beside it."""
    ticks: list[Tick]
    """A slider's, with both ends among them."""
    ends: list[str]
    """The study's words for a slider's two ends, or none."""
    unit: str
    whole: bool
    """Whether a slider takes only whole numbers."""
    options: list[str]
    text: str
    """What has been written in a comment."""
    sample: Example | None
    """The signal at the contrast that a slider is set to, or plain grey until then. A changed picture has a new ID."""
    of_absent_signal: bool
    position_names: dict[str, str]
    """For each axis that a mark sets, the name of its parameter. In a volume, `z` is the slice on screen."""
    size_name: str | None
    radius_per_size: float
    """The outline's radius for a size of 1."""
    outline: Outline | None


class NewMark(TypedDict):
    """What the action `add` can give a free mark. The keys mean what a field's do."""

    position_names: dict[str, str]
    size_name: str | None
    radius_per_size: float


class Length(TypedDict):
    """A length of time."""

    amount: float
    unit: Literal["ms", "frames"]


class Timing(TypedDict):
    """How timed images are shown: a blank gap, and then the exposure, for each interval."""

    gap: Length
    exposure: Length


class Truth(TypedDict):
    """A signal that was in an image."""

    image: int
    outline: Outline | None
    """None if its place is not known."""
    label: str
    """Such as "found" or "missed", or nothing."""


class FeedbackRow(TypedDict):
    """A line of feedback, such as what one estimate cost."""

    label: str
    words: str


class _Identity(TypedDict):
    id: str
    """Different for every screen of every sitting."""
    step: int
    """How many actions this screen has taken. An action must quote this and `id`."""


class MessageScreen(_Identity):
    """Text to read. `continue` leaves it, unless it is the last screen, which stays until the reader closes it."""

    kind: Literal["message"]
    title: str
    body: str
    examples: list[Example]
    last: bool


class TrialScreen(_Identity):
    """Images, and the answer so far."""

    kind: Literal["trial"]
    arrangement: Arrangement
    pictures: list[Picture]
    """Timed images are here only between the actions `begin` and `shown`."""
    timing: Timing | None
    """Set while timed images are still to be shown. No answer is taken until they have been."""
    reference: Example | None
    progress: str
    prompt: str
    notice: str
    """Why the last action didn't do what was asked, if it didn't."""
    choice: int | None
    fields: list[Field]
    """Actions name a field by its place in this list."""
    focus: int | None
    """The field that the prompt speaks of, and that keys change."""
    new_mark: NewMark | None
    """Set if the reader may add and delete marks."""
    needs_confirming: bool
    complete: bool
    """Whether nothing is missing from the answer."""
    can_go_back: bool


class FeedbackScreen(_Identity):
    """A saved trial again, with the truth. `continue` leaves it."""

    kind: Literal["feedback"]
    arrangement: Arrangement
    pictures: list[Picture]
    choice: int | None
    fields: list[Field]
    verdict: str
    truth: list[Truth]
    """A volume should turn to the slice of the first."""
    rows: list[FeedbackRow]


Screen = MessageScreen | TrialScreen | FeedbackScreen
