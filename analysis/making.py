"""`stimuli` and `preview`: the study's images, after any difficulty has been solved."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..protocols.loading import ProtocolLike, load_protocol
from ..protocols.protocol import Protocol
from ..study.building import create_study
from ..study.disk import PathLike
from ..study.folder import Study
from ..study.freezing import names_no_images
from ..study.outputs import claim_plot, save_plot
from ..study.workers import Workers

if TYPE_CHECKING:
    from ..stimuli.preview import Preview


def _contrasts(protocol: Protocol) -> dict[str, float]:
    if names_no_images(protocol) or not any(condition.difficulty for condition in protocol.conditions.values()):
        return {}
    from .difficulty import solve_difficulty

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
        protocol, out, contrasts=_contrasts(protocol), replace=replace, workers=Workers(workers, scheduler)
    )


def preview(protocol: ProtocolLike, out: PathLike = "preview.png") -> Preview:
    """Write a contact sheet with each condition's measured and intended spectrum."""
    from ..stimuli.preview import Preview, draw_preview

    protocol = load_protocol(protocol)
    path = claim_plot(out, inputs=[protocol.folder / name for name in protocol.files])
    figure, clipped = draw_preview(protocol.with_contrasts(_contrasts(protocol)))
    save_plot(figure, path, dpi=110)
    return Preview(path, clipped)
