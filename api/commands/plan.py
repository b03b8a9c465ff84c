"""`plan`: the readers and cases that a study needs."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from readerlab.analysis.planning import Plan, plan_from_pilot
from readerlab.api.sources import load_dataset, single
from readerlab.core.errors import InputError
from readerlab.core.outputs import claim_plot
from readerlab.core.types import PathLike

if TYPE_CHECKING:
    from readerlab.api.sources import Source
    from readerlab.protocols.loading import ProtocolLike

USUAL_READERS = (3, 4, 5, 6, 8, 10, 15, 20)
_SIMULATED_READERS = 20


def plan(
    source: Source | ProtocolLike,
    *,
    measure: str | None = None,
    effect: float | None = None,
    readers: int | Sequence[int] = USUAL_READERS,
    cases: int | None = None,
    power: float = 0.8,
    alpha: float = 0.05,
    compare: Sequence[str] = (),
    protocol: ProtocolLike | None = None,
    columns: Mapping[str, str] | None = None,
    plot: PathLike | None = None,
) -> Plan:
    """Size a study from a pilot study or table, or from a protocol's simulated readers.

    `compare` names two conditions, or a condition and a model observer. By default they are the first two
    conditions; a single one is tested against a fixed value. `effect` defaults to the pilot's own difference.
    `cases` adds the power at that number.
    """
    counts = [readers] if isinstance(readers, int) else list(readers)
    if not (0 < alpha < power < 1) or not counts or min(counts) < 1:
        raise InputError("A plan needs 0 < alpha < power < 1, and at least one reader.")
    path = claim_plot(plot) if plot else None
    with tempfile.TemporaryDirectory() as scratch:
        dataset = load_dataset(_pilot(source, Path(scratch), compare), protocol, columns)
        made = plan_from_pilot(dataset, measure, effect, compare, counts, power, alpha)
    made.given_cases = cases
    if any(made.cases(count) is None for count in counts):
        made.notes.append("Where cases are blank, readers differ too much for any number of cases to be enough.")
    if path:
        from readerlab.report.power import save_power_plot

        save_power_plot(made, path)
    return made


def _pilot(source: Any, scratch: Path, compare: Sequence[str]) -> Any:
    source = single(source)
    is_file = isinstance(source, str | os.PathLike)
    if not (
        isinstance(source, Mapping) or hasattr(source, "common") or (is_file and Path(source).suffix.lower() == ".toml")
    ):
        return source
    from readerlab.api.commands.observe import run_observers
    from readerlab.api.commands.simulate import simulate
    from readerlab.api.commands.stimuli import stimuli
    from readerlab.core.workers import Workers

    study = stimuli(source, scratch / "pilot")
    simulate(study, max(study.protocol.common.simulation.readers, _SIMULATED_READERS))
    if set(compare) - set(study.conditions):
        run_observers(study, Workers())
    return study
