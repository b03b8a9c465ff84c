"""What a sitting asks a front end to show. Every screen is plain JSON.

Positions are in image pixels, from the centre of the first pixel, and images are counted from 0 in the order shown.
No screen names a case or a condition, and only a feedback screen says anything of the truth.
"""

from typing import Literal, TypedDict


class Picture(TypedDict):
    """Grey levels, which `Sitting.pixels` gives for as long as the screen is current."""

    id: str
    shape: list[int]
    zoom: int


class Outline(TypedDict):
    """A place on an image, and a circle around it unless the radius is 0."""

    position: dict[str, float]
    radius: float


class Example(TypedDict):
    """A picture of the signal alone."""

    picture: Picture
    label: str
    outline: Outline | None


class Arrangement(TypedDict):
    """What a trial needs room for. It stays the same through a condition."""

    images: int
    shape: list[int]
    zoom: int
    in_turn: bool
    sliders: int
    reference_width: int
    """In screen pixels. It is the widest of any condition's, so that the images never move."""
    cues: list[dict[str, float]]


class Field(TypedDict):
    """One question on one image, with as much of its answer as has been given."""

    image: int
    names: list[str]
    is_mark: bool
    label: str
    of_absent_signal: bool
    position_names: dict[str, str]
    """For each axis that a mark sets, the name of its parameter."""
    size_name: str | None
    radius_per_size: float
    """The outline's radius for a size of 1."""
    ranges: dict[str, list[float]]
    values: dict[str, float]
    outline: Outline | None


class Length(TypedDict):
    """A length of time."""

    amount: float
    unit: Literal["ms", "frames"]


class Timing(TypedDict):
    """How timed images are shown: a blank gap, and then the exposure, for each interval."""

    gap: Length
    exposure: Length


class _Identity(TypedDict):
    id: str
    """Different for every screen of every sitting."""
    step: int
    """How many actions this screen has taken. An action must quote this and `id`."""


class MessageScreen(_Identity):
    """Text to read. `continue` leaves it, unless it is the last screen."""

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
    focus: int | None
    """The field that the prompt speaks of, and that keys change."""
    needs_confirming: bool


class FeedbackScreen(_Identity):
    """A saved trial again, with the truth. `continue` leaves it."""

    kind: Literal["feedback"]
    arrangement: Arrangement
    pictures: list[Picture]
    choice: int | None
    fields: list[Field]
    verdict: str
    signal_image: int | None
    signal_outline: Outline | None
    true_values: str


Screen = MessageScreen | TrialScreen | FeedbackScreen
