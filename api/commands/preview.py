"""`preview`: a look at a protocol's images before making them all."""

from __future__ import annotations

from readerlab.api.commands.stimuli import solved_contrasts
from readerlab.core.outputs import claim_plot, save_plot
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.threads import on_one_thread
from readerlab.core.types import PathLike
from readerlab.protocols.loading import ProtocolLike
from readerlab.report.preview import Preview, draw_preview
from readerlab.stimuli.completion import complete_protocol
from readerlab.stimuli.display import choose_windows
from readerlab.stimuli.precision import check_precision
from readerlab.stimuli.sources import sources_of


@on_one_thread
@takes_plugins
def preview(protocol: ProtocolLike, out: PathLike = "preview.png", *, plugins: Plugins | None = None) -> Preview:
    """Draw each condition's first images, beside its measured and its intended spectrum.

    The images and their display windows are those that `stimuli` would give the study. A volume is shown as
    orthogonal views through each signal, and a processed image is also shown as it was before.

    Parameters
    ----------
    protocol : path, mapping or Protocol
        A TOML file, a dictionary with the same keys, or a loaded protocol.
    out : path, default: "preview.png"
        The PNG, PDF or SVG file to write.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.

    Returns
    -------
    Preview
        The file's `path`, and the fraction of pixels `clipped` by each condition's window.

    Examples
    --------
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"amplitude": 5, "sigma": 2}}
    >>> preview(protocol, "look.png").clipped["default"] < 0.01
    True
    """
    protocol = complete_protocol(protocol)
    path = claim_plot(out, inputs=[protocol.folder / name for name in protocol.files])
    sources = sources_of(protocol.with_contrasts(solved_contrasts(protocol)))
    for source in sources.values():
        check_precision(source.synthesiser.model, source.images("main", 0, 1))
    figure, clipped = draw_preview(sources, choose_windows(sources))
    save_plot(figure, path, dpi=110)
    return Preview(path, clipped, not_shown=[name for name in sources if name not in clipped])
