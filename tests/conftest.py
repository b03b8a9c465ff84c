"""Savings that keep the whole suite within its time."""

import gc

import pytest

from readerlab.report import parts

gc.set_threshold(100_000)  # As the program does. Collections would otherwise keep walking every imported library.


@pytest.fixture(autouse=True)
def unrendered_figures(request, monkeypatch):
    """Figures are built, but only tests marked `renders` pay for turning them into those formats."""
    marker = request.node.get_closest_marker("renders")
    render = parts._rendered

    def render_if_wanted(figure, extension, metadata):
        return render(figure, extension, metadata) if marker and extension in marker.args else b"unrendered"

    monkeypatch.setattr(parts, "_rendered", render_if_wanted)
