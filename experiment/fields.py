"""An answer in progress as a screen's fields, with their scales and outlines."""

from __future__ import annotations

import math

from readerlab.core.types import Range
from readerlab.experiment.aids import TypicalSignal
from readerlab.experiment.answer import Answer, Item
from readerlab.experiment.outlines import answer_outline
from readerlab.experiment.pictures import ConditionPictures
from readerlab.experiment.screens import Field, NewMark, Tick
from readerlab.protocols.angles import period_of
from readerlab.protocols.questions import RATING, Question, outline_factor
from readerlab.protocols.signals import bare_name, is_position

SAMPLE_LABEL = "your estimate"
_MOST_TICK_STEPS = 6
_MOST_NUMBERED_STEPS = 10
_DEGREE_STEPS = (15, 45, 90, 180)


def mark_names(question: Question) -> NewMark:
    """Which of a question's parameters a click and a drag set."""
    return NewMark(
        position_names={bare_name(name): name for name in question.names if is_position(name)},
        size_name=question.size,
        radius_per_size=outline_factor(question.size) if question.size else 1.0,
    )


def field_of(answer: Answer, item: Item, source: ConditionPictures) -> Field:
    """One item of an answer. A size or an angle that has no mark is drawn at the signal's usual place."""
    question, given = item.question, answer.given(item)
    ranges = {} if question.kind == "text" else {name: answer.range_of(item, name) for name in question.names}
    whole = not question.is_mark and answer.is_whole(item, question.names[0])
    in_degrees = period_of(question.names[0]) is not None
    return Field(
        kind=question.kind,
        image=item.image,
        mark=item.mark,
        names=list(question.names),
        label=as_heading(question.label),
        required=bool(answer.required(item)),
        ranges={name: list(span) for name, span in ranges.items()},
        values=given,
        caption=_caption(answer, item),
        ticks=ticks(ranges[question.names[0]], whole, in_degrees) if question.kind == "slider" else [],
        ends=list(question.ends),
        unit=question.unit,
        whole=whole,
        options=list(question.options),
        text=answer.text(item),
        sample=None,
        of_absent_signal=question.of_absent_signal,
        outline=answer_outline(answer, item, source),
        **mark_names(question),
    )


def sampled_signal(item: Item, source: ConditionPictures) -> TypicalSignal | None:
    """The signal whose contrast an item asks for, if it asks for one that can be drawn."""
    name = item.question.names[0]
    return source.aids.signals.get(name.removesuffix("amplitude")) if bare_name(name) == "amplitude" else None


def _caption(answer: Answer, item: Item) -> str:
    if item.question.is_mark:
        if item.mark is None:
            return ""
        return _caption(answer, item._replace(question=answer.task.rating_question)) or "?"
    name = item.question.names[0]
    value = answer.given(item).get(name)
    if value is None or item.question.kind == "flag":
        return ""
    if item.question.options:
        return item.question.options[int(value) - 1]
    return with_unit(value if name == RATING else to_three_figures(value), item.question.unit)


def as_heading(words: str) -> str:
    """With a capital, unless the first word has one of its own, as "kVp" does."""
    return words[:1].upper() + words[1:] if words.partition(" ")[0].islower() else words


def to_three_figures(value: float) -> float:
    """A value as readers are shown it."""
    return float(f"{value:.3g}")


def with_unit(value: float, unit: str) -> str:
    """A value and its unit, if it has one."""
    return f"{value:g} {unit}".strip()


def ticks(span: Range, whole: bool, in_degrees: bool = False) -> list[Tick]:
    """Both ends of a slider, and round numbers between them that don't crowd the ends.

    >>> [tick["label"] for tick in ticks((1, 100), whole=True)]
    ['1', '20', '40', '60', '80', '100']
    >>> [tick["label"] for tick in ticks((0, 180), whole=False, in_degrees=True)]
    ['0', '45', '90', '135', '180']
    """
    low, high = span
    if whole and high - low <= _MOST_NUMBERED_STEPS:
        step = 1.0
    else:
        least = (high - low) / _MOST_TICK_STEPS
        decade = 10 ** math.floor(math.log10(least))
        step = next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= least)
        if in_degrees and least > 10:
            step = next((degrees for degrees in _DEGREE_STEPS if degrees >= least), step)
    multiples = [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
    between = [value for value in multiples if min(value - low, high - value) > 0.45 * step]
    return [Tick(value=value, label=f"{float(f'{value:.4g}'):g}") for value in (low, *between, high)]
