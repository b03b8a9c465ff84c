"""One condition of a study: the tables that say what its images are, and how they are read."""

from __future__ import annotations

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from readerlab.core import limits
from readerlab.core.errors import InputError, unknown
from readerlab.core.geometry import Geometry, Shape
from readerlab.protocols.backgrounds import AnyBackground, Flat
from readerlab.protocols.display import Display
from readerlab.protocols.imports import ImportedImages
from readerlab.protocols.noise import AnyNoise, GaussianNoise, PoissonNoise
from readerlab.protocols.observers import AnyObserver, Difficulty
from readerlab.protocols.priors import Prior
from readerlab.protocols.processing import AnyProcessing, PluginStep
from readerlab.protocols.section import Distance, Positive, Section, about, validate
from readerlab.protocols.signals import ABSENT_PREFIX, DEPTH_PARAMETERS, AnySignal, bare_name, is_position
from readerlab.protocols.tasks import AnyTask, ForcedChoice

DEFAULT_SIZE = (128, 128)
_MOST_NOISE_PARTS = 8
_MOST_PROCESSING_STEPS = 20
_MOST_UNEQUAL_SIDES = 500
_MOST_DEFAULT_ZOOM = 8
MOST_VOXELS = 2**28
"""In one volume, such as 1,024 slices of 512 by 512. It then takes 1 GB."""
_BEFORE_PROCESSING = ("image", "background", "noise", "signal", "absent_signal", "images")
"""The tables that say what a condition's unprocessed images are."""


def _square_if_one_number(size: Any) -> Any:
    return (size, size) if isinstance(size, int) else size


def _one_side_or_each(sides: Any, check: ValidatorFunctionWrapHandler) -> Any:
    try:
        return check(sides)
    except ValueError:
        raise InputError(f"expected a number above 0, or a list of one for each axis, not {sides!r:.60}.") from None


def _list_if_one_table(tables: Any) -> Any:
    return tables if isinstance(tables, list | tuple) else [tables]


Side = Annotated[int, Field(ge=1, le=limits.IMAGE_SIDE)]


class ImageSettings(Section):
    """The pixel grid and the imaging system."""

    size: Annotated[tuple[Side, ...] | None, BeforeValidator(_square_if_one_number)] = about(
        "`[rows, columns]`, or `[slices, rows, columns]`. Default: 128 by 128, or the size of imported images.", None
    )
    pixel_mm: Annotated[Positive | tuple[Positive, ...] | None, WrapValidator(_one_side_or_each)] = about(
        'Size of a pixel, or a list of its sides in the order of `size`. With it, a length can be written "1.5 mm".',
        None,
    )
    blur: Distance = about("SD of the system's Gaussian blur, applied before noise.", 0.0, le=64)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.size is not None and len(self.size) not in (2, 3):
            raise InputError("size is [rows, columns], or [slices, rows, columns] for a volume.")
        if self.size and math.prod(self.size) > MOST_VOXELS:
            raise InputError(f"a volume of {Geometry(self.size)} is past the limit of {MOST_VOXELS:,} voxels.")
        if isinstance(self.pixel_mm, tuple):
            axes = (len(self.size),) if self.size else (2, 3)
            if len(self.pixel_mm) not in axes:
                raise InputError("pixel_mm is one number, or a list with a side for each axis of image.size.")
            if max(self.pixel_mm) > _MOST_UNEQUAL_SIDES * min(self.pixel_mm):
                raise InputError(f"pixel_mm's sides differ more than {_MOST_UNEQUAL_SIDES}-fold. Give each in mm.")
        return self


class Condition(Section):
    """The tables that `[conditions.NAME]` and `[sweep]` can change."""

    image: ImageSettings = ImageSettings()
    background: AnyBackground = Flat()
    noise: Annotated[tuple[AnyNoise, ...], BeforeValidator(_list_if_one_table)] = ()
    process: Annotated[tuple[AnyProcessing, ...], BeforeValidator(_list_if_one_table)] = about(
        "Steps that process the finished images, in turn.", (), max_length=_MOST_PROCESSING_STEPS
    )
    noise_from: str | None = about(
        "The condition whose random draws this one takes, so that the two pair. Default: its own, or for a processed "
        "condition those of the one that differs from it only in `process`.",
        None,
    )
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
        self._check_count()
        if self.difficulty and self.difficulty.observer not in self.observers:
            raise unknown("observer in [difficulty]", self.difficulty.observer, self.observers)
        # Otherwise the size comes from the files, and `with_size` makes this check.
        if self.image.size or not self.uses_files:
            self._check_against_size()
        return self

    def _check_count(self) -> None:
        if self.absent_signal and (self.absent_signal.count or self.task.has_free_marks):
            raise InputError("[absent_signal] is one signal in each image. It has no count, and no free response.")
        if not (self.signal and self.signal.count):
            return
        if not self.task.has_free_marks:
            raise InputError(
                f'signal.count needs task.kind = "free-response". In a {self.task.kind_name} task, '
                "an image has one signal or none."
            )
        if self.images:
            raise InputError("signal.count is for inserted signals. For [images], the manifest lists the lesions.")

    def _check_against_size(self) -> None:
        volume_needed = "needs a volume. Set image.size = [slices, rows, columns]."
        if not self.geometry.is_volume:
            if isinstance(self.image.pixel_mm, tuple) and len(self.image.pixel_mm) > self.geometry.ndim:
                raise InputError(f"image.pixel_mm with three sides {volume_needed}")
            if any(isinstance(part, GaussianNoise) and part.slice_correlation is not None for part in self.noise):
                raise InputError(f"noise.slice_correlation {volume_needed}")
        for name, prior in self.priors().items():
            axis = bare_name(name)
            table = "signal" if name == axis else "absent_signal"
            if axis in DEPTH_PARAMETERS and not self.geometry.is_volume:
                raise InputError(f"{table}.{axis} {volume_needed}")
            if not is_position(name):
                continue
            length = self.geometry.length(axis)
            low, high = prior.support
            # A thin signal would leave no trace from half a slice beyond the last.
            if low < -0.5 or high > (length - 0.5 if axis == "z" else length):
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
        sides = self.image.pixel_mm
        if sides is None:
            return Geometry(self.size)
        if isinstance(sides, tuple):
            # Until files have given the size, a volume's sides go with the default size, which has two axes.
            return Geometry(self.size, sides[-len(self.size) :])
        return Geometry(self.size, (sides,) * len(self.size))

    @property
    def unprocessed(self) -> Condition:
        """The same condition without its processing. Its images have the same backgrounds, signals and noise."""
        return self.model_copy(update={"process": ()})

    @property
    def plugin_names(self) -> list[str]:
        """The plug-ins that its processing calls."""
        return [step.name for step in self.process if isinstance(step, PluginStep)]

    @property
    def zoom(self) -> int:
        """Screen pixels across each image pixel."""
        if self.display.zoom:
            return self.display.zoom
        room = 384 if self.task.alternatives == 2 else 256
        rows, columns = self.geometry.plane.shape
        return max(1, min(_MOST_DEFAULT_ZOOM, room // max(round(rows * self.row_height), columns)))

    @property
    def row_height(self) -> float:
        """A pixel's height on screen, over its width. Sides within 1% of a simple ratio are drawn in that ratio."""
        in_patient = self.geometry.pixel_sides[-2]
        simple = float(Fraction(in_patient).limit_denominator(_MOST_DEFAULT_ZOOM))
        return simple if math.isclose(simple, in_patient, rel_tol=0.01) else in_patient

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

    def with_size(self, size: Shape, spacing_mm: tuple[float, ...] | None = None) -> Condition:
        """The same condition with the size, and any spacing, that its files turned out to have."""
        pixel_mm = pixel_mm_of(spacing_mm) if spacing_mm else self.image.pixel_mm
        image = validate(ImageSettings, {"size": tuple(size), "pixel_mm": pixel_mm, "blur": self.image.blur})
        sized = self.model_copy(update={"image": image})
        sized._check_against_size()
        return sized

    def with_one_signal(self) -> Condition:
        """The same condition with exactly one signal in each signal-present image."""
        if self.signal is None:
            return self
        return self.model_copy(update={"signal": self.signal.model_copy(update={"count": None})})

    def with_contrast(self, factor: float) -> Condition:
        """The same condition with the signal's amplitude scaled, which settles any [difficulty]."""
        assert self.signal
        signal = self.signal.model_copy(update={"amplitude": self.signal.amplitude.scaled(factor)})
        return self.model_copy(update={"signal": signal, "difficulty": None})


def pixel_mm_of(spacing_mm: tuple[float, ...]) -> float | tuple[float, ...]:
    """A grid's spacing as `image.pixel_mm` states it: one number for a square pixel, and otherwise every side."""
    is_square = len(spacing_mm) == 2 and spacing_mm[0] == spacing_mm[1]
    return spacing_mm[0] if is_square else tuple(spacing_mm)


def with_noise_paired(conditions: Mapping[str, Condition]) -> dict[str, Condition]:
    """The same conditions, with `noise_from` filled in for each processed one that differs from another only in that.

    It names the unprocessed one if there is one, whose images are then what they would be without the others.
    """
    unprocessed_first = sorted(conditions, key=lambda name: bool(conditions[name].process))
    first_alike: dict[str, str] = {}
    paired = dict(conditions)
    for name in unprocessed_first:
        condition = conditions[name]
        imaging = repr([getattr(condition, table) for table in _BEFORE_PROCESSING])
        partner = first_alike.setdefault(imaging, condition.noise_from or name)
        if condition.process and condition.noise_from is None and partner != name:
            paired[name] = condition.model_copy(update={"noise_from": partner})

    for name, condition in conditions.items():
        if condition.noise_from is None:
            continue
        if condition.noise_from not in conditions:
            raise unknown("condition in noise_from", condition.noise_from, conditions)
        origin = paired[condition.noise_from].noise_from
        if origin not in (None, condition.noise_from):
            raise InputError(
                f"'{name}' takes its noise from '{condition.noise_from}', which takes its own from '{origin}'. "
                f'Set noise_from = "{origin}".'
            )
    return paired
