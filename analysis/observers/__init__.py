"""Model observers, all with scikit-learn's interface. Images are (image, row, column), and the signal's class is 1."""

from readerlab.analysis.observers.channels import make_channels
from readerlab.analysis.observers.classifier import Classifier
from readerlab.analysis.observers.ideal import Ideal
from readerlab.analysis.observers.imaging import NoIdealObserver
from readerlab.analysis.observers.linear import ChannelizedHotelling, Hotelling, NonPrewhitening, PoissonMatchedFilter
from readerlab.analysis.observers.scanning import Scanning, detectability_map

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
