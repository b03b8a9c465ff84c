"""A trial's images as they are on screen: their layout, the view that they share, and their pixels."""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from readerlab.core.types import Array
from readerlab.experiment.places import Placement, Size
from readerlab.experiment.screens import FeedbackScreen, TrialScreen
from readerlab.experiment.sitting import Sitting
from readerlab.experiment.window.layout import Layout, choose_layout
from readerlab.experiment.window.resampling import Resampler
from readerlab.experiment.window.viewport import Viewport
from readerlab.stimuli.display import Window


class Stage:
    """Lasts as long as one trial or feedback screen. It has no images once timed ones have gone."""

    def __init__(self, layout: Layout, window: Window, images: list[Resampler]) -> None:
        self.layout, self.images = layout, images
        pane = layout.panes[0]
        self.viewport = Viewport(layout.arrangement, (pane.width, pane.height), layout.zoom, window)
        self.marks_hidden = False

    def placement(self, image: int) -> Placement:
        """Where an image is on screen."""
        return self.viewport.placement(self.layout.panes[image])


class Stages:
    """Sets the stage for each screen, and makes the next trial's images ready behind the one that is being read.

    It refuses a screen that is too small for any of the sitting's trials. Use it in a `with` block.
    """

    def __init__(self, sitting: Sitting, size: Size) -> None:
        self._sitting, self._size = sitting, size
        self.layouts = [choose_layout(size, arrangement) for arrangement in sitting.arrangements()]
        self._loader = ThreadPoolExecutor(1)
        self._loading: Future[list[Resampler]] | None = None
        self._latest: Stage | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._loader.shutdown(cancel_futures=True)

    def set_for(self, screen: TrialScreen | FeedbackScreen) -> Stage:
        """The stage that a screen starts with."""
        pictures = screen["pictures"]
        window = Window(*pictures[0]["window"]) if pictures else Window(0, 1)
        images = [self._resampler(self._sitting.pixels(picture["id"])) for picture in pictures]
        stage = Stage(self._layout(screen), window, images)
        if screen["kind"] == "feedback":
            if self._latest and self._latest.images:
                stage.viewport.window = self._latest.viewport.window
            places = [truth["outline"]["position"] for truth in screen["truth"] if truth["outline"]]
            if places and "z" in places[0]:
                stage.viewport.turn_to(round(places[0]["z"]))
        self._latest = stage
        return stage

    def load_ahead(self) -> None:
        """Start on the next trial's images."""
        self._loading = self._loader.submit(self._load)

    def _load(self) -> list[Resampler]:
        images = [Resampler(values) for values in self._sitting.upcoming()]
        for image in images:
            layout = next(layout for layout in self.layouts if tuple(layout.arrangement["shape"]) == image.values.shape)
            stage = Stage(layout, Window(0, 1), images)
            image.greys(stage.placement(0), stage.viewport.slice, stage.viewport.window)
        return images

    def _resampler(self, values: Array) -> Resampler:
        """One that has already shrunk these values, if there is one."""
        known = list(self._latest.images) if self._latest else []
        if self._loading and not any(image.values is values for image in known) and not self._loading.exception():
            known = self._loading.result()
        return next((image for image in known if image.values is values), None) or Resampler(values)

    def _layout(self, screen: TrialScreen | FeedbackScreen) -> Layout:
        """Feedback leaves the images where they were, unless its table needs their room."""
        layout = next(layout for layout in self.layouts if layout.arrangement == screen["arrangement"])
        if screen["kind"] == "feedback" and not layout.has_room_for_table(len(screen["rows"])):
            return choose_layout(self._size, screen["arrangement"], len(screen["rows"]))
        return layout
