"""`stimuli`: the study's images, after any difficulty has been solved."""

from __future__ import annotations

from readerlab.core.types import PathLike
from readerlab.core.workers import Workers
from readerlab.protocols.loading import ProtocolLike, load_protocol
from readerlab.protocols.protocol import Protocol
from readerlab.study.building import create_study
from readerlab.study.folder import Study
from readerlab.study.freezing import names_no_images


def solved_contrasts(protocol: Protocol) -> dict[str, float]:
    if names_no_images(protocol) or not any(condition.difficulty for condition in protocol.conditions.values()):
        return {}
    from readerlab.api.difficulty import solve_difficulty

    return solve_difficulty(protocol)


def stimuli(
    protocol: ProtocolLike,
    out: PathLike,
    *,
    replace: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Study:
    """Make a study folder, finish an interrupted one, or give an existing one new observers and costs.

    `replace` discards simulated and pilot responses to other images. People's responses are never discarded.
    """
    protocol = load_protocol(protocol)
    return create_study(
        protocol, out, contrasts=solved_contrasts(protocol), replace=replace, workers=Workers(workers, scheduler)
    )
