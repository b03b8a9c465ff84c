"""What a reader's page sends. It reports keys and presses, and leaves their meaning to `interpreting`.

`page/types.js` declares the same shapes.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from readerlab.core import limits
from readerlab.experiment.actions import Exposure, ViewChange

Name = Annotated[str, Field(max_length=300)]
Pixels = Annotated[int, Field(ge=-(10**7), le=10**7)]
Extent = Annotated[int, Field(ge=1, le=10**7)]
_MOST_INPUTS = 500


class _Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Station(_Checked):
    """What the page has measured. Sizes are in the screen's own pixels."""

    window: tuple[Extent, Extent]
    screen: tuple[Extent, Extent]
    device_pixel_ratio: PositiveFloat
    full_screen: bool
    frame_ms: list[PositiveFloat] = Field(min_length=1, max_length=240)
    refresh_hz: PositiveFloat
    """The rate at which timed images are counted."""
    zooms: list[PositiveFloat] = Field(max_length=limits.CONDITIONS)
    """The starting zoom for each of the arrangements that the page was sent."""


class _Input(_Checked):
    number: PositiveInt
    """Counts up within a tab, so that an input which is sent again is taken once."""
    screen: Name
    seconds: NonNegativeFloat
    viewing: list[ViewChange] = []


class Plain(_Input):
    """An action that needs nothing more."""

    kind: Literal["look", "undo"]


class Continue(_Input):
    """Leave a message or feedback. The station is recorded if that begins the sitting."""

    kind: Literal["continue"]
    station: Station


class Begin(_Input):
    """Ask for timed images."""

    kind: Literal["begin"]
    resumed: bool = False


class Shown(_Input):
    """Say how timed images were shown."""

    kind: Literal["shown"]
    exposures: list[Exposure] = Field(max_length=limits.ALTERNATIVES)
    dropped_frames: Annotated[int, Field(ge=0, le=10**9)]


class Place(_Checked):
    """A place in an image."""

    x: float
    y: float
    z: NonNegativeInt


class KeyPress(_Input):
    """A key that the page has no use for itself, with the place that was in the middle of the view."""

    kind: Literal["key"]
    name: Annotated[str, Field(pattern=r"^([a-z]{1,12}|[0-9])$")]
    shift: bool
    middle: Place


class Box(_Checked):
    """Whole screen pixels."""

    left: Pixels
    top: Pixels
    width: Extent
    height: Extent


class Pointer(_Input):
    """The left button going down on an image, or a drag from there, with where that image was on screen."""

    kind: Literal["press", "drag"]
    image: NonNegativeInt
    x: Pixels
    y: Pixels
    whole: Box
    pane: Box
    slice: NonNegativeInt


class Wheel(_Input):
    """The wheel, turned over a question, an image or neither."""

    kind: Literal["wheel"]
    field: Name | None
    image: NonNegativeInt | None
    steps: float


class OnField(_Input):
    """Something done to a question. It is named by its key, since its place may change while this is on its way."""

    kind: Literal["set", "toggle", "select", "write"]
    field: Name
    value: float = 0
    dragging: bool = False
    text: str = ""


Input = Plain | Continue | Begin | Shown | KeyPress | Pointer | Wheel | OnField


class FromTab(_Checked):
    """Any request of a page that is open. Each tab makes up a name for itself."""

    tab: Name


class Opening(FromTab):
    """A tab asks to read."""

    station: Station
    take_over: bool
    """Whether the reader asked for this, so that any other tab must give way."""
    resume: bool
    """Whether the tab was in the middle of reading when its sitting was cut off."""


class Batch(FromTab):
    """What the reader has done since the last reply. An empty one only says that the tab is still there."""

    inputs: list[Annotated[Input, Field(discriminator="kind")]] = Field(max_length=_MOST_INPUTS)


class Leaving(FromTab):
    """A tab stops reading."""

    may_return: bool
    """Whether it may only be reloading."""
