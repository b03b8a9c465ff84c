"""`preview`: a look at a protocol's images before making them all."""

from __future__ import annotations

from readerlab.api.commands.stimuli import solved_contrasts
from readerlab.core.outputs import claim_plot, save_plot
from readerlab.core.types import PathLike
from readerlab.protocols.loading import ProtocolLike, load_protocol
from readerlab.report.preview import Preview, draw_preview


def preview(protocol: ProtocolLike, out: PathLike = "preview.png") -> Preview:
    """Write a contact sheet with each condition's measured and intended spectrum."""

    protocol = load_protocol(protocol)
    path = claim_plot(out, inputs=[protocol.folder / name for name in protocol.files])
    figure, clipped = draw_preview(protocol.with_contrasts(solved_contrasts(protocol)))
    save_plot(figure, path, dpi=110)
    return Preview(path, clipped)
