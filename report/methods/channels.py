"""The methods sentences that let a reader of the paper rebuild an observer's channels or eye filter."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from readerlab.analysis.observations import Method
from readerlab.protocols.channels import DOG_SHAPES, FAMILIES, octaves
from readerlab.protocols.condition import Condition
from readerlab.protocols.observers import ChannelChoice, NonPrewhiteningSettings
from readerlab.report.wording import span


def channel_sentences(settings: ChannelChoice, family: str, methods: Sequence[Method]) -> Iterator[str]:
    """The number of channels, and their parameters. `methods` are those of the conditions that share the settings."""
    counts = [method.channel_count for method in methods if method.channel_count]
    if family not in FAMILIES:
        if counts:
            yield f"It had {span(counts)} channels."
        return
    count = FAMILIES[family].count(settings.count)
    yield f"It had {count} {'channel' if count == 1 else 'channels'}{_parameters(settings, family, count, methods)}."
    if settings.scale != 1:
        yield f"The channels were then stretched in space by a factor of {settings.scale:.3g}."


def _parameters(settings: ChannelChoice, family: str, count: int, methods: Sequence[Method]) -> str:
    if family == "laguerre-gauss":
        widths = [method.channel_width for method in methods if method.channel_width]
        width = f"width {span(widths, '.3g')} pixels" if widths else "a width matched to each signal that it tried"
        return f" of {width} (Gallas and Barrett 2003)"
    if family in DOG_SHAPES:
        shape = DOG_SHAPES[family]
        orders = span([settings.first_index, settings.first_index + count - 1])
        return (
            f", with σ₀ = {shape.first_sigma:g} cycles per pixel, α = {shape.ratio:g}, Q = {shape.q:g} "
            f"and j = {orders} (Abbey and Barrett 2001)"
        )
    bands = octaves(count // FAMILIES[family].group_size)
    words = f", in octave bands from 1/{1 / bands[0][0]:.0f} to 1/{1 / bands[-1][1]:.0f} cycle per pixel"
    return f"{words}, at five orientations and two phases" if family == "gabor" else words


def eye_filter_sentences(settings: NonPrewhiteningSettings, conditions: Sequence[Condition]) -> Iterator[str]:
    """The filter's formula, and the scale that turns its degrees into pixels."""
    if settings.eye_peak:
        scale = span((condition.pixels_per_degree for condition in conditions), ".3g")
        yield (
            f"The filter was f^{settings.eye_rise:g} exp(−c f^{settings.eye_fall:g}) at frequency f (Burgess 1994), "
            f"with {scale} image pixels to a degree."
        )
