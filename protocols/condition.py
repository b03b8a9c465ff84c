"""One condition of a study: the tables that say what its images are, and how they are read."""

from __future__ import annotations

import math
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from readerlab.core import limits
from readerlab.core.errors import InputError, unknown
from readerlab.core.geometry import Geometry, Shape
from readerlab.protocols.backgrounds import AnyBackground, Flat
from readerlab.protocols.display import Display
from readerlab.protocols.imports import ImportedImages
from readerlab.protocols.noise import AnyNoise, PoissonNoise
from readerlab.protocols.observers import AnyObserver, Difficulty
from readerlab.protocols.priors import Prior
from readerlab.protocols.section import Distance, Positive, Section, about
from readerlab.protocols.signals import ABSENT_PREFIX, AnySignal, bare_name, is_position
from readerlab.protocols.tasks import AnyTask, ForcedChoice

DEFAULT_SIZE = (128, 128)
_MOST_NOISE_PARTS = 8
_MOST_DEFAULT_ZOOM = 8


def _square_if_one_number(size: Any) -> Any:
    return (size, size) if isinstance(size, int) else size


def _list_if_one_table(noise: Any) -> Any:
    return noise if isinstance(noise, list | tuple) else [noise]


Side = Annotated[int, Field(ge=1, le=limits.IMAGE_SIDE)]


class ImageSettings(Section):
    """The pixel grid and the imaging system."""

    size: Annotated[tuple[Side, Side] | None, BeforeValidator(_square_if_one_number)] = about(
        "Rows and columns. Default: 128 by 128, or the size of imported images.", None
    )
    pixel_mm: Positive | None = about('Size of a pixel. With it, any length can be written as "1.5 mm".', None)
    blur: Distance = about("SD of the system's Gaussian blur, applied before noise.", 0.0, le=64)


class Condition(Section):
    """The tables that `[conditions.NAME]` and `[sweep]` can change."""

    image: ImageSettings = ImageSettings()
    background: AnyBackground = Flat()
    noise: Annotated[tuple[AnyNoise, ...], BeforeValidator(_list_if_one_table)] = ()
    signal: AnySignal | None = None
    absent_signal: AnySignal | None = None
    images: ImportedImages | None = None
    difficulty: Difficulty | None = None
    display: Display = Display()
    observers: dict[str, AnyObserver] = Field(default_factory=dict)
    task: AnyTask = ForcedChoice()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        has_background = self.background != Flat()
        if self.images and (self.noise or has_background or self.image.blur or self.difficulty):
            raise InputError(
                "[images] are used as they are, without [background], [noise], blur or [difficulty]. "
                'To insert signals into your images, use [background] with kind = "images".'
            )
        poisson_parts = [part for part in self.noise if isinstance(part, PoissonNoise)]
        if len(poisson_parts) > 1 or len(self.noise) > _MOST_NOISE_PARTS:
            raise InputError(f"noise: a mixture has at most {_MOST_NOISE_PARTS} parts, and one Poisson part.")
        if self.signal and self.signal.insertion == "multiplicative" and not (has_background or self.images):
            raise InputError("a multiplicative signal needs a background to multiply. Set background.level.")
        if self.absent_signal and self.task.alternatives > 2:
            raise InputError("[absent_signal] goes with pairs, not with more alternatives.")
        if self.difficulty and self.difficulty.observer not in self.observers:
            raise unknown("observer in [difficulty]", self.difficulty.observer, self.observers)
        # Otherwise the size comes from the files, and `with_size` makes this check.
        if self.image.size or not self.uses_files:
            self._check_positions()
        return self

    def _check_positions(self) -> None:
        for name, prior in self.priors().items():
            if not is_position(name):
                continue
            axis = bare_name(name)
            length = self.geometry.length(axis)
            low, high = prior.support
            if low < -0.5 or high > length:
                table = "signal" if name == axis else "absent_signal"
                raise InputError(
                    f"{table}.{axis} reaches from {low:g} to {high:g}, outside the image's 0 to {length - 1}."
                )

    @property
    def uses_files(self) -> bool:
        """Whether the images, or their backgrounds, are the user's own."""
        return self.images is not None or self.background.from_files

    @property
    def size(self) -> Shape:
        """The shape of one image."""
        return self.image.size or DEFAULT_SIZE

    @property
    def geometry(self) -> Geometry:
        """The grid of this condition's images."""
        if self.image.pixel_mm is None:
            return Geometry(self.size)
        return Geometry(self.size, tuple(self.image.pixel_mm for _ in self.size))

    @property
    def zoom(self) -> int:
        """Screen pixels for each image pixel."""
        if self.display.zoom:
            return self.display.zoom
        room = 384 if self.task.alternatives == 2 else 256
        return max(1, min(_MOST_DEFAULT_ZOOM, room // max(self.size)))

    @property
    def pixels_per_degree(self) -> float:
        """Image pixels in one degree of the reader's view."""
        return self.display.viewing_distance_mm * math.radians(1) / (self.display.pixel_pitch_mm * self.zoom)

    def priors(self) -> dict[str, Prior]:
        """The priors of both classes' signals, by the names that their true values have."""
        priors = self.signal.priors(self.geometry) if self.signal else {}
        if self.absent_signal:
            for name, prior in self.absent_signal.priors(self.geometry).items():
                priors[ABSENT_PREFIX + name] = prior
        return priors

    def with_size(self, size: Shape) -> Condition:
        """The same condition with the size that its files turned out to have."""
        sized = self.model_copy(update={"image": self.image.model_copy(update={"size": size})})
        sized._check_positions()
        return sized

    def with_contrast(self, factor: float) -> Condition:
        """The same condition with the signal's amplitude scaled, which settles any [difficulty]."""
        assert self.signal
        signal = self.signal.model_copy(update={"amplitude": self.signal.amplitude.scaled(factor)})
        return self.model_copy(update={"signal": signal, "difficulty": None})
