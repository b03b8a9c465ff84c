"""What readers are told before they start."""

import re
from collections.abc import Sequence

from readerlab.experiment.screens import Arrangement
from readerlab.protocols.costs import ErrorCosts
from readerlab.protocols.protocol import Protocol
from readerlab.protocols.questions import plain_word
from readerlab.protocols.tasks import Task

_ANGLES = (
    "A line on the image shows the angle that you set. Lay it along a long shape, or across stripes. "
    "Angles run clockwise from the horizontal: 45 degrees points down and to the right."
)
"""Rows count downwards, so an angle turns the other way from one on a graph. Untold, readers would mirror it."""


def instructions(protocol: Protocol, arrangements: Sequence[Arrangement], hides_feedback: bool) -> str:
    """The task, in the protocol's own words if it has any, then its costs, and then how to answer."""
    procedure = protocol.common.procedure
    task_text = (procedure.instructions or protocol.task.introduction()).strip()
    steps = "\n".join(f"•  {step}" for step in _steps(protocol, arrangements))
    closing = "Each confirmed answer is saved at once. You can stop with Escape and go on later."
    if hides_feedback:
        closing = f"You won't be shown the answer to a case that may come again. {closing}"
    # A study's own words for its costs read better than a formula, but readers are never left without either.
    if not re.search(r"\bcosts?\b", task_text, re.IGNORECASE):
        task_text += f"\n\n{_costs(protocol)}"
    return f"{task_text}\n\n{steps}\n\n{closing}"


def _costs(protocol: Protocol) -> str:
    if protocol.common.costs == ErrorCosts():
        return "Every wrong decision costs the same, and a right one costs nothing."
    return _in_own_words(protocol.task, protocol.costs.explanation())


def _in_own_words(task: Task, text: str) -> str:
    """Our sentences, with the study's labels for the signal and its parameters."""
    words = {"signal": task.signal_word} | {plain_word(name): task.word_for(name) for name in task.estimate}
    if task.signal_word != "signal":
        words["a signal"] = f"the {task.signal_word}"
    longest_first = sorted(words, key=len, reverse=True)
    return re.sub(rf"\b({'|'.join(map(re.escape, longest_first))})\b", lambda found: words[found[0]], text)


def _steps(protocol: Protocol, arrangements: Sequence[Arrangement]) -> list[str]:
    task, procedure = protocol.task, protocol.common.procedure
    steps = [*_viewing_steps(arrangements), task.how_to_answer()]
    if procedure.exposure(task):
        steps.insert(0, "Images stay for only a set time, so watch closely. Answer when they have gone.")
    if task.has_free_marks:
        steps += [f"For each mark, set the {question.label} too." for question in task.mark_questions[1:-1]]
        steps.append("If you see nothing, press Return twice.")
    else:
        steps += _estimate_steps(task)
    if {"angle", "phi_angle"} & set(task.estimate):
        steps.append(_ANGLES)
    marks_slices = task.has_free_marks or "z" in task.estimate
    if marks_slices and any(arrangement["scroll"] or arrangement["cine_hz"] for arrangement in arrangements):
        steps.append(f"A mark goes on the slice that is shown, so use the one through the {task.signal_word}'s centre.")
    if task.asks_choice and task.rated:
        steps.append("Rate how sure you are about each image. The one that you chose can't be rated lower.")
    kinds = {question.kind_name for question in task.questions.values()}
    if kinds - {"flag"}:
        steps.append("Answer the further questions that are shown with the images.")
    if "flag" in kinds:
        steps.append("Tick a box only if it applies.")
    if procedure.confirm or not task.asks_only_a_choice:
        steps.append("Press Return to confirm. Until then, Backspace undoes.")
    if procedure.go_back:
        steps.append("You can go back one trial to change your answer, unless you were shown the truth.")
    return steps


def _viewing_steps(arrangements: Sequence[Arrangement]) -> list[str]:
    steps = []
    if any(arrangement["scroll"] for arrangement in arrangements):
        steps.append("Each image is a stack of slices. Scroll through it before you answer.")
    elif any(arrangement["cine_hz"] for arrangement in arrangements):
        steps.append("Each image is a stack of slices, which plays by itself. Watch all of it before you answer.")
    if any(arrangement["tools"] or arrangement["presets"] for arrangement in arrangements):
        steps.append("You may adjust the view. The foot of the screen says how, and R puts it back.")
    return steps


def _estimate_steps(task: Task) -> list[str]:
    if task.images_shown == 1:
        where = "the image"
    else:
        where = "each image" if task.estimates_every_image else "the chosen image"
    steps = []
    for question in task.estimate_questions:
        if question.is_mark:
            signal = "the other kind of signal" if question.of_absent_signal else f"the {task.signal_word}"
            sizing = ", and drag out to its edge" if question.size else ""
            steps.append(f"On {where}, click the centre of {signal}{sizing}.")
        else:
            steps.append(f"For {where}, set the {question.label} on the slider.")
    if steps and task.estimates_every_image:
        guess = f"Where you think there is no {task.signal_word}, give your best guess at what one would be."
        if not task.needs_estimates(1):
            guess += " With the lowest rating, you need not."
        steps.append(guess)
    return steps
