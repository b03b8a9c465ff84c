"""What a study's manager has changed, in sentences: for notes on results, and for a paper's methods."""

from __future__ import annotations

from itertools import pairwise

from readerlab.core.text import counted, listed
from readerlab.study.exclusions import Exclusion
from readerlab.study.folder import Study
from readerlab.study.record import Stage
from readerlab.study.withdrawals import not_yet_erased, read_withdrawals

_AMENDED = {"instructions": "The readers' instructions were", "costs": "The costs were", "washout": "The washout was"}


def additions(before: Stage, after: Stage) -> str:
    """What a study gained between two stages."""
    by_number: dict[int, list[str]] = {}
    for name, trials in before.items():
        if after[name] > trials:
            by_number.setdefault(after[name] - trials, []).append(name)
    gains = []
    for number, names in by_number.items():
        where = names[0] if len(names) == 1 else f"each of {listed(names)}"
        if len(names) == len(before) > 1:
            where = "each condition" if len(after) == len(before) else "each earlier condition"
        gains.append(counted(number, "trial") if len(after) == 1 else f"{counted(number, 'trial')} in {where}")
    new = [name for name in after if name not in before]
    if new:
        gains.append(f"the condition {new[0]}" if len(new) == 1 else f"the conditions {listed(new)}")
    return ", and ".join(gains)


def exclusion_notes(study: Study) -> list[str]:
    """What every result leaves out. A station isn't told why, nor which cases."""
    if not study.exclusions or study.packed:
        return []
    return [f"Excluded: {'; '.join(_with_reasons(study.exclusions))}."]


def _with_reasons(exclusions: list[Exclusion]) -> list[str]:
    subjects: dict[str, list[str]] = {}
    for exclusion in exclusions:
        subjects.setdefault(exclusion.reason, []).append(exclusion.subject)
    return [f"{listed(names)} ({reason})" for reason, names in subjects.items()]


def standing_notes(study: Study) -> list[str]:
    """What is excluded, and any withdrawal that has yet to be finished."""
    return exclusion_notes(study) + [
        f"{reader} has withdrawn, and counts in no result, but the study still has their data or their ID. "
        "Run `readerlab withdraw` to erase it."
        for reader in not_yet_erased(study)
    ]


def change_sentences(study: Study) -> list[str]:
    """For a paper's methods: how the study grew, who withdrew, what was excluded, and whether stations were blind."""
    log = study.log()
    # Entries from before the images were last made are about another study.
    log = log[max((place for place, entry in enumerate(log) if entry["action"] == "made"), default=0) :]
    sentences = []
    if len(study.stages) > 1:
        gains = "; and then by ".join(additions(before, after) for before, after in pairwise(study.stages))
        sentences.append(f"After reading had begun, the study was extended by {gains}. Readers read these last.")
    # These are sets, since a command that was killed and run again is in the log twice.
    added = {reader for entry in log if entry["action"] == "readers added" for reader in entry["readers"]}
    if added:
        sentences.append(f"{_were(len(added), 'reader')} added after reading had begun.")
    amended = {name for entry in log for name in entry.get("amended", [])}
    sentences += [f"{words} changed after reading had begun." for name, words in _AMENDED.items() if name in amended]
    withdrawn = len(read_withdrawals(study.store))
    if withdrawn:
        sentences.append(f"{counted(withdrawn, 'participant')} withdrew, and their data were erased.")
    sentences += _exclusion_sentences(study.exclusions, study.protocol.task.images_shown == 1)
    undone = {Exclusion.model_validate(entry).subject for entry in log if entry["action"] == "exclusion undone"}
    undone -= {exclusion.subject for exclusion in study.exclusions}
    if undone:
        sentences.append(f"{_were(len(undone), 'earlier exclusion')} reversed.")
    if any(entry["action"] == "patients corrected" for entry in log):
        sentences.append("The grouping of images by patient was corrected after reading had begun.")
    blind = {entry["reader"] for entry in log if entry["action"] == "merged" and entry.get("packed")}
    if blind:
        withheld = "the names of the conditions"
        if not any(entry.get("with_truth") for entry in log):
            withheld = f"the answers or {withheld}"
        sentences.append(f"{counted(len(blind), 'reader')} read at a station that did not hold {withheld}.")
    return sentences


def _exclusion_sentences(exclusions: list[Exclusion], is_read_singly: bool) -> list[str]:
    sentences = []
    readers = [exclusion for exclusion in exclusions if exclusion.reader]
    cases = [exclusion for exclusion in exclusions if exclusion.case]
    if is_read_singly:
        of_cases = _were(len({image for exclusion in cases for image in exclusion.images}), "image")
    else:
        of_cases = _were(len({exclusion.case for exclusion in cases}), "case")
    for these_were, group in ((_were(len(readers), "reader"), readers), (of_cases, cases)):
        if group:
            sentences.append(f"{these_were} excluded from the analysis: {'; '.join(_with_reasons(group))}.")
    return sentences


def _were(count: int, noun: str) -> str:
    return f"{counted(count, noun)} {'was' if count == 1 else 'were'}"
