"""What `stimuli` checks, so that nothing is found to be impossible after people have read."""

from __future__ import annotations

from collections.abc import Mapping

from readerlab.api.observing.checks import check_observers
from readerlab.core.errors import InputError
from readerlab.core.types import Array, Range
from readerlab.experiment.checks import check_readable
from readerlab.protocols.condition import Condition
from readerlab.protocols.costs import CostMatrix
from readerlab.protocols.protocol import Protocol
from readerlab.protocols.simulated import check_fitting, observer_to_simulate
from readerlab.study.cases import Cases
from readerlab.study.folder import Study
from readerlab.study.record import RECORD, read_header
from readerlab.study.responses import SIMULATED, reader_paths
from readerlab.study.stored import parameter_spans


def check_study(protocol: Protocol, trials: Mapping[str, int], cases: Mapping[str, Cases]) -> None:
    """Refuse a study that could not be read, observed, simulated or fitted.

    `protocol` has its sizes and amplitudes settled. `trials` and `cases` are those of each condition's main trials.
    """
    truths = {name: condition_cases.truth for name, condition_cases in cases.items()}
    check_readable(protocol, trials, truths)
    _check_ranges_and_costs(protocol, cases)
    check_fitting(protocol)
    check_observers(protocol, cases)


def _check_ranges_and_costs(protocol: Protocol, cases: Mapping[str, Cases]) -> None:
    """Readers must be able to give a right estimate, and every estimate that they can give must have a cost."""
    supports = parameter_spans(protocol, cases)
    ranges = protocol.response_ranges(supports)
    for name, (low, high) in protocol.task.ranges.items():
        least, most = supports.get(name, (low, high))
        if high < least or low > most:
            raise InputError(
                f"task.ranges.{name} is {low:g} to {high:g}, but the true {name} lies from {least:g} to {most:g}, "
                "so no answer could be right."
            )
    for cost in protocol.costs:
        if set(cost.true) <= set(supports) and set(cost.estimated) <= set(ranges):
            try:
                cost.largest(supports, ranges)
            except InputError as error:
                raise InputError(f"{error} Readers could answer that. Change the cost, or task.ranges.") from None
    _check_edges(protocol.costs, supports)


def _check_edges(costs: CostMatrix, supports: Mapping[str, Range]) -> None:
    """A stated edge of `common_area` must leave room for the curve of a reader whose estimates are plausible."""
    edges = {"x_max": costs.false_positive}
    if costs.unconditional:
        edges["y_max"] = costs.false_negative
    for key, cost in edges.items():
        edge = getattr(costs.settings, key)
        if edge is None or not {*cost.estimated, *cost.true} <= set(supports):
            continue
        least = cost.least(supports)
        if edge < least:
            raise InputError(
                f"costs.{key} is {edge:g}, but every {cost.outcome.replace('_', ' ')} with a plausible estimate costs "
                f"{least:g} or more, so no curve would fit. Raise it, or leave it out."
            )


def check_variation(name: str, condition: Condition, sample: Array) -> list[str]:
    """Refuse model observers of images that never vary. Without observers, return a note on them instead."""
    absent = sample[:, 1:].reshape(-1, *sample.shape[2:])
    if len(absent) < 2 or (absent != absent[0]).any():
        return []
    cause = f"In '{name}', the signal-absent images are all the same"
    if condition.observers:
        raise InputError(f"{cause}, so no model observer can run. Check [noise], and the level under Poisson noise.")
    return [f"{cause}. People can read them, but no simulated reader or model observer can."]


def why_not_simulated(protocol: Protocol, cases: Mapping[str, Cases]) -> list[str]:
    """A note if a study's files are too few to train on. People can still read it, so that is no error."""
    imitated = observer_to_simulate(protocol)
    conditions = {}
    for name, condition in protocol.conditions.items():
        observers = {SIMULATED: imitated[name]} if condition.uses_files else {}
        conditions[name] = condition.model_copy(update={"observers": observers})
    try:
        check_observers(protocol.with_conditions(conditions), cases)
    except InputError as error:
        return [f"People can read this study, but no simulated reader can. {error}"]
    return []


def seed_in_use_nearby(study: Study) -> list[str]:
    """A note for each study in the same folder that people have read, and whose cases come from the same seed."""
    if all(condition.images for condition in study.protocol.conditions.values()):
        return []
    notes = []
    for record in sorted(study.path.absolute().parent.glob(f"*/{RECORD}")):
        other = record.parent
        try:
            header = read_header(other)
        except (InputError, OSError):
            continue
        same_seed = header.seed == study.record.seed and header.station is None
        people = [path for path in reader_paths(other) if not path.name.startswith(f"reader-{SIMULATED}")]
        if same_seed and people and not other.samefile(study.path):
            notes.append(
                f"People have read {other.name}, which has the same seed, and so may have the same images. "
                "If any of them will read this study too, give it another seed."
            )
    return notes
