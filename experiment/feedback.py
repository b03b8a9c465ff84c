"""Which trials may show their answer, and which answers were right."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from readerlab.protocols.tasks import Task
from readerlab.study.folder import Study
from readerlab.study.response_tables import Planned, Response


def without_feedback(study: Study, plan: Sequence[Planned]) -> set[int]:
    """The positions in a plan whose answer must stay hidden, because the reader will see their case again.

    Where conditions share cases that is every trial. Otherwise the last condition read would be the only one with
    feedback.
    """
    if any(study.sharing_cases(name) for name in study.conditions):
        return {trial.position for trial in plan}
    image_numbers = {name: study.image_numbers(name) for name in study.conditions}
    hidden: set[int] = set()
    still_to_come: set[Hashable] = set()
    for trial in reversed(plan):
        # The images of a case are independent if generated. From files, they may be one patient's or one background.
        from_files = study.patients(trial.condition) is not None
        contents: set[Hashable] = {(trial.condition, trial.trial, None if from_files else trial.shown)}
        numbers = image_numbers[trial.condition]
        if numbers is not None and trial.part == "main":
            contents.update(numbers[trial.trial].tolist())
        if contents & still_to_come:
            hidden.add(trial.position)
        still_to_come |= contents
    return hidden


def was_right(task: Task, response: Response) -> bool:
    """Whether the reader said of each image rightly whether it has the signal.

    Free marks are judged against lesions that the response doesn't hold, so a practice trial stores the outcome.
    """
    if task.has_free_marks:
        return bool(response.details["right"])
    return task.calls(response.choice, response.ratings) == [alternative == 0 for alternative in response.shown]
