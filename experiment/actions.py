"""What a front end can tell a sitting that the reader did. Actions arrive as JSON, and are checked here."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    TypeAdapter,
    ValidationError,
)

from readerlab.core.errors import InputError


class _Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class ViewChange(_Checked):
    """The view of a trial's images after one finished gesture, or after a change of slice.

    A front end changes the view by itself, so that it is instant, and reports it with the next action.
    """

    seconds: NonNegativeFloat
    """On the same clock as an action's."""
    tool: Literal["start", "window", "preset", "zoom", "pan", "fit", "reset", "scroll", "cine"]
    """`start` gives the view with which a screen appeared."""
    low: float
    high: float
    zoom: PositiveFloat
    """Screen pixels for each image pixel."""
    x: float
    y: float
    """The place in the image that is at the middle of the view."""
    slice: NonNegativeInt = 0


class _Action(_Checked):
    screen: str
    step: int
    """The `id` and the `step` of the screen that the reader was looking at."""
    seconds: NonNegativeFloat
    """Since the screen appeared, or since its timed images went. Only the front end can know this."""
    viewing: list[ViewChange] = []
    """The changes of view since the last action, in order."""


class Look(_Action):
    """Only report changes of view."""

    kind: Literal["look"]


class Continue(_Action):
    """Leave a message or feedback."""

    kind: Literal["continue"]


class Begin(_Action):
    """Ask for a trial's timed images, which are about to be shown."""

    kind: Literal["begin"]
    resumed: bool = False
    """Whether they were shown already, in a sitting that was cut off before it could save the answer."""


class Exposure(_Checked):
    """How long a timed image really stayed."""

    frames: NonNegativeInt
    ms: NonNegativeFloat


class Shown(_Action):
    """Say that the timed images have gone, with an exposure for each interval."""

    kind: Literal["shown"]
    exposures: list[Exposure]
    dropped_frames: NonNegativeInt


class Choose(_Action):
    """Pick an image."""

    kind: Literal["choose"]
    image: NonNegativeInt


class Set(_Action):
    """Give values to some of one field's parameters."""

    kind: Literal["set"]
    field: NonNegativeInt
    values: dict[str, float] = Field(min_length=1)
    dragging: bool = False
    """Whether this goes on from the last `set` or `add`, so that one `undo` takes back both."""
    move_on: bool = False
    """Whether the focus goes to the next unanswered field once this one is answered. It never leaves a free mark."""


class Nudge(_Action):
    """Move one value by a number of small steps."""

    kind: Literal["nudge"]
    field: NonNegativeInt
    name: str
    steps: float


class Write(_Action):
    """Replace the whole text of a comment."""

    kind: Literal["write"]
    field: NonNegativeInt
    text: str


class AddMark(_Action):
    """Place a new free mark, whose field takes the focus. It needs a place along every axis."""

    kind: Literal["add"]
    values: dict[str, float]


class DeleteMark(_Action):
    """Remove the free mark that a field belongs to."""

    kind: Literal["delete"]
    field: NonNegativeInt


class Select(_Action):
    """Put the focus on a field."""

    kind: Literal["select"]
    field: NonNegativeInt


class MoveFocus(_Action):
    """Go to the next field, or the one before."""

    kind: Literal["focus"]
    by: Literal[1, -1]


class Undo(_Action):
    """Take back the last change to the answer."""

    kind: Literal["undo"]


class Confirm(_Action):
    """End the trial, if its answer is whole."""

    kind: Literal["confirm"]


class GoBack(_Action):
    """Open the trial before this one again, with its answer as it was confirmed."""

    kind: Literal["back"]


Edit = Set | Nudge | Write | AddMark | DeleteMark | Select | MoveFocus | Undo
Action = Continue | Begin | Shown | Look | Choose | Edit | Confirm | GoBack


@cache
def _parser() -> TypeAdapter[Action]:
    return TypeAdapter(Annotated[Action, Field(discriminator="kind")])


def parse_action(action: Mapping[str, Any]) -> Action:
    """The action that a JSON object describes."""
    try:
        return _parser().validate_python(action)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "kind"
        raise InputError(f"This is not an action that a sitting takes. {place}: {first['msg']}.") from None
