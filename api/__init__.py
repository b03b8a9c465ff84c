"""Every command as a Python call of the same name.

>>> from readerlab import api
>>> study = api.stimuli("protocol.toml", "my-study")  # doctest: +SKIP
>>> api.score(study).results  # doctest: +SKIP
"""

from ..analysis.demonstration import demo
from ..analysis.difficulty import solve_difficulty
from ..analysis.fitting.command import fit
from ..analysis.fitting.double_pass import double_pass_noise
from ..analysis.fitting.estimators import FittedObserver, TemplateRegression
from ..analysis.making import preview, stimuli
from ..analysis.measures.psychometric import fit_psychometric
from ..analysis.observing import observe
from ..analysis.planning import plan
from ..analysis.rating_area import rating_area
from ..analysis.report.page import report
from ..analysis.scoring import curves, score
from ..analysis.simulation import simulate
from ..experiment.display_check import conformance, show_patterns
from ..experiment.running import run
from ..protocols.catalogue import new, ready_made
from ..protocols.errors import InputError
from ..protocols.loading import load_protocol
from ..stimuli.model import ImageModel
from ..stimuli.sources import generate
from ..study.export import export
from ..study.folder import Study
from ..study.rows import response_table
from ..study.stations import merge, status

__all__ = [
    "FittedObserver",
    "ImageModel",
    "InputError",
    "Study",
    "TemplateRegression",
    "conformance",
    "curves",
    "demo",
    "double_pass_noise",
    "export",
    "fit",
    "fit_psychometric",
    "generate",
    "load_protocol",
    "merge",
    "new",
    "observe",
    "plan",
    "preview",
    "rating_area",
    "ready_made",
    "report",
    "response_table",
    "run",
    "score",
    "show_patterns",
    "simulate",
    "solve_difficulty",
    "status",
    "stimuli",
]
