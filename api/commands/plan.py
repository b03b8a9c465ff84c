"""`plan`: the readers and cases that a study needs."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import TypeGuard, Unpack

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.options import Fractions, ScoringOptions
from readerlab.analysis.planning import plan_from_pilot
from readerlab.analysis.power import Plan, notes_on_sizes
from readerlab.api.sources import Source, input_paths, load_dataset, single
from readerlab.core.errors import InputError
from readerlab.core.outputs import claim_plot
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.threads import on_one_thread
from readerlab.core.types import PathLike
from readerlab.protocols.loading import ProtocolLike
from readerlab.protocols.protocol import Protocol
from readerlab.study.observer_cache import NOT_OBSERVED
from readerlab.study.tables.options import TableOptions, refuse_table_options, takes_table_options

USUAL_READERS = (3, 4, 5, 6, 8, 10, 15, 20)
_SIMULATED_READERS = 20


@on_one_thread
@takes_plugins
@takes_table_options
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
    cutoff: float | str | None = None,
    specificity: Fractions | None = None,
    sensitivity: Fractions | None = None,
    match_radius: float | str | None = None,
    rating: str | None = None,
    fixed_readers: bool = False,
    plot: PathLike | None = None,
    plugins: Plugins | None = None,
    **table_options: Unpack[TableOptions],
) -> Plan:
    """Find the cases that each number of readers needs, if every reader reads every case.

    Parameters
    ----------
    source : Study, path, list of paths, DataFrame, dict or Protocol
        A pilot study, tables of a pilot's responses, or a protocol whose simulated readers serve as the pilot.
    measure : str, optional
        The measure that will be tested. By default "pc", or "auc" for ratings, or "wafroc" for free response.
    effect : float, optional
        The difference to detect. By default, the pilot's own.
    readers : int or list of int, default=(3, 4, 5, 6, 8, 10, 15, 20)
        The numbers of readers to consider.
    cases : int, optional
        Also gives the power with this many cases.
    power : float, default=0.8
        The chance of detecting the effect that is wanted.
    alpha : float, default=0.05
        The level of the two-sided test.
    compare : list of str, optional
        Two conditions, or a condition and a model observer. By default, the first two conditions. A single
        condition is tested against a fixed value.
    protocol : path, dict or Protocol, optional
        Gives a table its costs. For a study, its `costs` and `observers` replace the study's, if it states them.
    cutoff : float or str, optional
        The lowest rating that is a positive call, as in `score`.
    specificity, sensitivity : float or pair of float, optional
        Where the ROC curve is read, or the range of a partial area, as in `score`.
    match_radius : float or str, optional
        How near to a lesion's centre a mark must be, as in `score`.
    rating : str, optional
        An ordinal question whose answers are scored as the ratings.
    fixed_readers : bool, default=False
        Whether the test will be about the study's own readers alone.
    plot : path, optional
        A PNG, SVG or PDF file, to which power against cases is drawn.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.
    **table_options
        How to read a table: `columns`, `factors`, `algorithms` and the other keys of `TableOptions`.

    Returns
    -------
    Plan
        With the `table` of sizes, and the methods `cases`, `power`, `cases_high` and `power_low` for other sizes.

    Examples
    --------
    >>> import pandas as pd
    >>> pilot = pd.DataFrame({"reader": "A", "case": range(40), "correct": [1, 1, 1, 0] * 10})
    >>> plan(pilot, effect=0.1, readers=1).cases(1)
    153
    """
    reader_counts = [int(readers)] if isinstance(readers, Integral) else list(readers)  # type: ignore[arg-type]
    if not 0 < alpha < power < 1:
        raise InputError("A plan needs 0 < alpha < power < 1.")
    if not reader_counts or min(reader_counts) < 1:
        raise InputError("A plan needs at least one reader.")
    if cases is not None and cases < 2:
        raise InputError("The power can be found for two or more cases.")
    plot_path = claim_plot(plot, inputs=input_paths(source, protocol)) if plot else None

    pilot = single(source)
    if _is_protocol(pilot):
        refuse_table_options(table_options, "this is a protocol")
        dataset = _simulated_pilot(pilot, compare, protocol)
    else:
        dataset = load_dataset(pilot, protocol, **table_options)
    dataset = dataset.with_options(
        ScoringOptions(cutoff, specificity, sensitivity, match_radius, rating, fixed_readers)
    )
    sizes = plan_from_pilot(dataset, measure, effect, compare, reader_counts, power, alpha)
    sizes.given_cases = cases
    sizes.notes += notes_on_sizes(sizes)
    if plot_path:
        from readerlab.report.power import save_power_plot  # Matplotlib is slow to import.

        save_power_plot(sizes, plot_path)
    return sizes


def _is_protocol(source: object) -> TypeGuard[ProtocolLike]:
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() == ".toml"
    return isinstance(source, Mapping | Protocol)


def _simulated_pilot(source: ProtocolLike, compare: Sequence[str], protocol: ProtocolLike | None) -> Dataset:
    """The responses of simulated readers to a protocol's images, and of its observers if one is compared."""
    # These bring in scikit-learn, which is slow to import and which a real pilot doesn't need.
    from readerlab.api.commands.observe import observe
    from readerlab.api.commands.simulate import simulate
    from readerlab.api.commands.stimuli import stimuli

    with tempfile.TemporaryDirectory() as scratch:
        study = stimuli(source, Path(scratch) / "pilot")
        simulate(study, max(study.protocol.common.simulation.readers, _SIMULATED_READERS))
        if set(compare) - set(study.conditions):
            observe(study, protocol=protocol)
        dataset = load_dataset(study, protocol)
    # The pilot is gone, so nobody could run its observers.
    dataset.table.notes[:] = [note for note in dataset.table.notes if not note.startswith(NOT_OBSERVED)]
    return dataset
