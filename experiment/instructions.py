"""What readers are told before they start."""

import re

from readerlab.protocols.costs import ErrorCosts
from readerlab.protocols.protocol import Protocol
from readerlab.protocols.questions import plain_word, questions_about


def instructions(protocol: Protocol, hides_feedback: bool) -> str:
    """The task, in the protocol's own words if it has any, then its costs, and then how to answer."""
    procedure = protocol.common.procedure
    task_text = (procedure.instructions or protocol.task.introduction()).strip()
    steps = "\n".join(f"•  {step}" for step in _steps(protocol))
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
    return protocol.costs.explanation()


def _steps(protocol: Protocol) -> list[str]:
    task = protocol.task
    estimates = questions_about(task.asked)
    where = "each image" if task.estimates_every_image else "the chosen image"
    steps = [task.how_to_answer()]
    for question in estimates:
        if question.is_mark:
            signal = "the other kind of signal" if question.of_absent_signal else "the signal"
            sizing = ", and drag out to its edge" if question.size else ""
            steps.append(f"On {where}, click the centre of {signal}{sizing}.")
        else:
            steps.append(f"For {where}, set the {plain_word(question.names[0])} on the slider.")
    if estimates and task.estimates_every_image:
        steps.append("Where you think there is no signal, give your best guess at what one would be.")
    if task.asks_choice and task.rated:
        steps.append("Rate how sure you are about each image. The one that you chose can't be rated lower.")
    if protocol.common.procedure.confirm or task.questions:
        steps.append("Press Return to confirm. Until then, Backspace undoes.")
    return steps
