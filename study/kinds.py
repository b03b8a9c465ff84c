"""Which kind of reader a table's results are about."""

from collections.abc import Iterable


def averaged_kind(kinds: Iterable[str]) -> str:
    """People if there are any. They are never averaged with simulated readers, and a model is not a reader."""
    return "human" if "human" in set(kinds) else "simulated"
