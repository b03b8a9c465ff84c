"""The line that tells a reader what to do next."""

from __future__ import annotations

from readerlab.experiment.answer import Answer, Item
from readerlab.experiment.trial import Trial
from readerlab.protocols.extra_questions import QUESTION_PREFIX
from readerlab.protocols.questions import RATING
from readerlab.protocols.tasks import Task


def prompt(trial: Trial) -> str:
    """What to do next. While anything is missing it speaks of the item in focus, which is the one that keys change."""
    answer, focus, task = trial.answer, trial.focus, trial.answer.task
    if answer.needs_choice:
        return f"Which image {'had' if trial.is_timed else 'has'} the {task.signal_word}?"
    unanswered = answer.unanswered()
    if task.has_free_marks and not answer.marks() and (not unanswered or focus == unanswered[0]):
        ending = "then answer the questions" if unanswered else "or press Return if there is none"
        return f"Click each place where you suspect the {task.signal_word}, {ending}"
    if focus and focus in unanswered:
        return _ask(answer, focus)
    if focus and focus.mark is not None and unanswered:
        own = [item for item in unanswered if item.mark == focus.mark]
        if own:
            return _ask(answer, own[0])
        if unanswered[0].mark is not None:
            return "Another mark is unfinished. Click it, or press Return to go to it"
        return "Click to add another mark, or answer the questions"
    if focus and unanswered:
        return f"{_adjust(task, focus)}, or press Tab to go on"
    if answer.ratings_contradict_choice:
        return "You rated the other image higher. Change a rating, or your choice"
    return "Click to add another mark, or press Return to confirm" if answer.marks() else "Press Return to confirm"


def _is_extra(item: Item) -> bool:
    return item.question.names[0].startswith(QUESTION_PREFIX)


def _adjust(task: Task, item: Item) -> str:
    if _is_extra(item):
        return f"Change your answer to “{item.question.label}”"
    what = "mark" if item.question.is_mark else item.question.label
    return f"Adjust the {what} for {_subject(task, item)}"


def _ask(answer: Answer, item: Item) -> str:
    task, question, subject = answer.task, item.question, _subject(answer.task, item)
    missing = answer.missing(item)[0]
    if _is_extra(item):
        return f"Answer “{question.label}” for {subject}"
    if missing == RATING:
        return f"How sure are you that {subject} {'has' if item.mark is None else 'is on'} the {task.signal_word}?"
    if not question.is_mark:
        return f"Set the {question.label} for {subject}"
    if missing == question.size:
        return f"Drag out from the mark to set the {task.word_for(missing)} on {image_name(task, item.image or 0)}"
    signal = "the other kind of signal" if question.of_absent_signal else f"the {task.signal_word}"
    if task.images_shown == 1:
        request = f"Click where {signal} most likely is"
    elif item.image == answer.choice and not question.of_absent_signal:
        request = f"Click where {signal} is on {subject}"
    else:
        request = f"Click where {signal} would most likely be on {subject}"
    if question.size:
        request += ", and drag to its edge"
    if not task.needs_estimates(1) and answer.ratings() == [None]:
        request += ", or give the lowest rating"
    return request


def _subject(task: Task, item: Item) -> str:
    if item.image is None:
        return "this trial"
    return image_name(task, item.image) if item.mark is None else "the mark"


def image_name(task: Task, image: int) -> str:
    """What readers are told that one of a trial's images is."""
    if task.images_shown == 1:
        return "the image"
    if task.images_shown > 2:
        return f"image {image + 1}"
    names = ("first", "second") if task.in_turn else ("left", "right")
    return f"the {names[image]} image"
