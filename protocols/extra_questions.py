"""The `[task.questions.NAME]` tables: what readers are asked beside the task itself."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from readerlab.protocols.questions import MOST_OPTIONS, Question, Words, require_different
from readerlab.protocols.section import Family, about

QUESTION_PREFIX = "question_"
"""Goes before an extra question's name, so that it can't be taken for a parameter."""
Reply = float | str
"""An answer as it is stored: an option's number from 1, a flag's 0 or 1, or a comment."""


class ExtraQuestion(Family):
    """Something more to ask about each image or trial. Its answers reach the export."""

    default_kind: ClassVar[str] = "scale"
    is_ordinal: ClassVar[bool] = False
    """Whether its answers are ordered, and so can be scored."""

    text: Annotated[str, Field(min_length=1, max_length=200)] | None = about(
        "What readers are asked. Default: the question's name.", None
    )
    per: Literal["image", "trial"] = about("Ask it of each image, or once for the trial.", "trial")

    def question(self, name: str) -> Question:
        """The question as a reader meets it."""
        raise NotImplementedError

    def in_words(self, reply: Reply) -> str:
        """A stored answer as people read it."""
        return str(reply)

    def describe(self) -> str:
        """The form of the answer, for a paper's methods."""
        raise NotImplementedError


class _WithOptions(ExtraQuestion):
    options: tuple[Words, ...] = about("The answers on offer, in order.", min_length=2, max_length=MOST_OPTIONS)
    required: bool = about("Whether a trial can't be confirmed without an answer.", True)

    @model_validator(mode="after")
    def _options_differ(self) -> Self:
        require_different(self.options, "options")
        return self

    def question(self, name: str) -> Question:
        names = (QUESTION_PREFIX + name,)
        optional = () if self.required else names
        return Question(names, "options", self.text or name, options=self.options, optional=optional)

    def in_words(self, reply: Reply) -> str:
        return self.options[int(reply) - 1]


class ScaleQuestion(_WithOptions):
    """An ordinal scale, such as BI-RADS or a visual grading, with its lowest step first. It can be scored."""

    kind: Literal["scale"] = "scale"
    is_ordinal = True

    per: Literal["image", "trial"] = about("Ask it of each image, or once for the trial.", "image")

    def describe(self) -> str:
        return f"a scale of {len(self.options)} steps from “{self.options[0]}” to “{self.options[-1]}”"


class ChoiceQuestion(_WithOptions):
    """One of a list, in which order means nothing."""

    kind: Literal["choice"] = "choice"

    def describe(self) -> str:
        return f"a choice among {len(self.options)} answers"


class CommentQuestion(ExtraQuestion):
    """Free text."""

    kind: Literal["comment"] = "comment"
    required: bool = about("Whether a trial can't be confirmed without an answer.", False)

    def question(self, name: str) -> Question:
        names = (QUESTION_PREFIX + name,)
        return Question(names, "text", self.text or name, optional=() if self.required else names)

    def describe(self) -> str:
        return "free text"


class FlagQuestion(ExtraQuestion):
    """A box to tick. Without a `text`, it says "Flag this case"."""

    kind: Literal["flag"] = "flag"

    def question(self, name: str) -> Question:
        names = (QUESTION_PREFIX + name,)
        return Question(names, "flag", self.text or "Flag this case", optional=names)

    def in_words(self, reply: Reply) -> str:
        return "yes" if reply else "no"

    def describe(self) -> str:
        return "a box to tick"


AnyExtraQuestion = Annotated[SerializeAsAny[ExtraQuestion], BeforeValidator(ExtraQuestion.pick)]
