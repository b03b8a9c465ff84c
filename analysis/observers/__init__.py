"""Model observers, all with scikit-learn's interface. Images are (image, row, column), and the signal's class is 1."""

from .channels import make_channels
from .classifier import Classifier
from .ideal import Ideal
from .imaging import NoIdealObserver
from .linear import ChannelizedHotelling, Hotelling, NonPrewhitening, PoissonMatchedFilter
from .scanning import Scanning, detectability_map

__all__ = [
    "ChannelizedHotelling",
    "Classifier",
    "Hotelling",
    "Ideal",
    "NoIdealObserver",
    "NonPrewhitening",
    "PoissonMatchedFilter",
    "Scanning",
    "detectability_map",
    "make_channels",
]
