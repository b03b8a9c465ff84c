"""Keeping two showings of one case apart in a reader's order."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Hashable, Iterable, Sequence

from readerlab.study.folder import Study
from readerlab.study.response_tables import Planned


class CaseContents:
    """Says what a main trial shows that a reader might know again."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._shares = {name: bool(study.sharing_cases(name)) for name in study.conditions}
        self._patients_images: dict[str, Counter[int]] = {}
        for name in study.conditions:
            patients = study.patients(name)
            if patients is not None:
                self._patients_images[name] = Counter(patients.ravel().tolist())

    def of(self, trial: Planned) -> set[Hashable]:
        """Two trials show the same case if these have anything in common."""
        study, name, case = self._study, trial.condition, trial.trial
        group = None if self._shares[name] else name
        patients, numbers = study.patients(name), study.image_numbers(name)
        if patients is None:
            # A generated case's images are independent of each other.
            return {(group, case, alternative) for alternative in trial.shown}
        contents: set[Hashable] = {(group, case)}
        for alternative in trial.shown:
            # Someone with many images, such as a phantom's slices, is not one case, and couldn't be kept apart.
            patient = int(patients[case, alternative])
            if self._patients_images[name][patient] <= patients.shape[1]:
                contents.add(("patient", patient))
            if numbers is not None:
                contents.add(("image", int(numbers[case, alternative])))
        return contents


class Spacer:
    """Follows a plan as it is made, and knows how long ago each case was shown."""

    def __init__(self, contents: CaseContents, earlier: Iterable[Planned] = ()) -> None:
        self._contents = contents
        self._last_shown: dict[Hashable, int] = {}
        self._count = 0
        for trial in earlier:
            self.add(trial)

    def gap_before(self, trial: Planned) -> float:
        """How many trials there have been since this one's case was shown. It is infinite for a new case."""
        shown = [self._last_shown[each] for each in self._contents.of(trial) if each in self._last_shown]
        return self._count - max(shown) - 1 if shown else math.inf

    def add(self, trial: Planned) -> float:
        """Put a trial next, and return the gap before it."""
        gap = self.gap_before(trial)
        self._last_shown |= dict.fromkeys(self._contents.of(trial), self._count)
        self._count += 1
        return gap

    def add_spaced(self, trials: Sequence[Planned], least_gap: int) -> list[Planned]:
        """Put shuffled trials next, holding back any that would come too soon, and return them in that order."""
        ordered = []
        for waiting in self._rounds(trials):
            while waiting:
                ready = (trial for trial in waiting if self.gap_before(trial) >= least_gap)
                trial = next(ready, None) or max(waiting, key=self.gap_before)
                waiting.remove(trial)
                self.add(trial)
                ordered.append(trial)
        return ordered

    def _rounds(self, trials: Sequence[Planned]) -> list[deque[Planned]]:
        """Groups in which no case comes twice. Without them, one case's showings could be left together at the end."""
        rounds: list[deque[Planned]] = []
        next_round: dict[Hashable, int] = {}
        for trial in trials:
            contents = self._contents.of(trial)
            number = max(next_round.get(each, 0) for each in contents)
            if number == len(rounds):
                rounds.append(deque())
            rounds[number].append(trial)
            next_round |= dict.fromkeys(contents, number + 1)
        return rounds


def shortest_gap(study: Study, trials: Iterable[Planned]) -> float:
    """The fewest trials between two showings of one case. It is infinite if no case comes twice."""
    spacer = Spacer(CaseContents(study))
    return min((spacer.add(trial) for trial in trials), default=math.inf)
