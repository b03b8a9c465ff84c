"""Which conditions show the same cases, so that a reader may remember one in another."""

from __future__ import annotations

from readerlab.protocols.backgrounds import Flat
from readerlab.protocols.condition import Condition
from readerlab.protocols.protocol import Protocol


def sharing_cases(protocol: Protocol, name: str) -> list[str]:
    """The other conditions in which a case of this one may come back, whole or in part."""
    return [other for other in protocol.conditions if other != name and _share(protocol, name, other)]


def _share(protocol: Protocol, first_name: str, second_name: str) -> bool:
    first, second = protocol.conditions[first_name], protocol.conditions[second_name]
    # Nothing in two sets of files says that they are not the same patients.
    if first.uses_files or second.uses_files:
        return True
    random_in_both = _random_draws(first) & _random_draws(second)
    if protocol.common.share and (first.noise_from or first_name) == (second.noise_from or second_name):
        return bool(random_in_both)
    return bool(random_in_both & set(protocol.common.share))


def _random_draws(condition: Condition) -> set[str]:
    """Which of the draws that conditions can share differ from case to case."""
    draws = set()
    if not isinstance(condition.background, Flat):
        draws.add("background")
    if any(prior.is_random for prior in condition.priors().values()):
        draws.add("signal")
    if condition.noise:
        draws.add("noise")
    return draws
