"""Model observers, all with scikit-learn's interface.

Images are (image, row, column), and volumes (image, slice, row, column). Wherever a docstring gives the shape
(rows, columns), a volume has its slices first. Any two labels will do, and the greater is the signal's.
"""

from readerlab.analysis.observers.channelized import ChannelizedHotelling
from readerlab.analysis.observers.channels import make_channels
from readerlab.analysis.observers.classifier import Classifier
from readerlab.analysis.observers.detectability import detectability_map
from readerlab.analysis.observers.hotelling import Hotelling
from readerlab.analysis.observers.ideal import Ideal
from readerlab.analysis.observers.imaging import NoIdealObserver
from readerlab.analysis.observers.non_prewhitening import NonPrewhitening
from readerlab.analysis.observers.poisson import PoissonMatchedFilter
from readerlab.analysis.observers.scanning import Scanning
from readerlab.analysis.processed import ProcessedModel

__all__ = [
    "ChannelizedHotelling",
    "Classifier",
    "Hotelling",
    "Ideal",
    "NoIdealObserver",
    "NonPrewhitening",
    "PoissonMatchedFilter",
    "ProcessedModel",
    "Scanning",
    "detectability_map",
    "make_channels",
]
