"""Every command as a Python call of the same name.

Each name is imported when it is first used, so that a command starts without loading what the others need.

Examples
--------
>>> from readerlab import api
>>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"amplitude": 5, "sigma": 2}}
>>> study = api.stimuli(protocol, "my-study")
>>> api.simulate(study, readers=2)
['simulated-1', 'simulated-2']
>>> 0.5 < float(api.score(study).get("pc").estimate) < 1
True
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from readerlab import __version__ as __version__

if TYPE_CHECKING:
    from readerlab.analysis.fitting.double_pass import double_pass_noise as double_pass_noise
    from readerlab.analysis.fitting.fitted_observer import FittedObserver as FittedObserver
    from readerlab.analysis.fitting.template_regression import TemplateRegression as TemplateRegression
    from readerlab.analysis.measures.psychometric import fit_psychometric as fit_psychometric
    from readerlab.analysis.rating_area import rating_area as rating_area
    from readerlab.api.commands.demo import demo as demo
    from readerlab.api.commands.display import conformance as conformance
    from readerlab.api.commands.display import show_patterns as show_patterns
    from readerlab.api.commands.exclude import exclude as exclude
    from readerlab.api.commands.export import export as export
    from readerlab.api.commands.fit import fit as fit
    from readerlab.api.commands.merge import merge as merge
    from readerlab.api.commands.new import new as new
    from readerlab.api.commands.observe import observe as observe
    from readerlab.api.commands.pack import pack as pack
    from readerlab.api.commands.plan import plan as plan
    from readerlab.api.commands.preview import preview as preview
    from readerlab.api.commands.report import report as report
    from readerlab.api.commands.run import run as run
    from readerlab.api.commands.score import curves as curves
    from readerlab.api.commands.score import score as score
    from readerlab.api.commands.serve import issue_links as issue_links
    from readerlab.api.commands.serve import revoke_links as revoke_links
    from readerlab.api.commands.serve import serve as serve
    from readerlab.api.commands.simulate import simulate as simulate
    from readerlab.api.commands.status import status as status
    from readerlab.api.commands.stimuli import stimuli as stimuli
    from readerlab.api.commands.withdraw import withdraw as withdraw
    from readerlab.api.difficulty import solve_difficulty as solve_difficulty
    from readerlab.core.errors import InputError as InputError
    from readerlab.core.plugins import load_plugins as load_plugins
    from readerlab.protocols.catalogue import ready_made as ready_made
    from readerlab.protocols.loading import load_protocol as load_protocol
    from readerlab.report.terminal import summary as summary
    from readerlab.stimuli.model import ImageModel as ImageModel
    from readerlab.stimuli.sources import generate as generate
    from readerlab.study.folder import Study as Study
    from readerlab.study.rows import response_table as response_table

_MODULES = {
    "FittedObserver": "readerlab.analysis.fitting.fitted_observer",
    "ImageModel": "readerlab.stimuli.model",
    "InputError": "readerlab.core.errors",
    "Study": "readerlab.study.folder",
    "TemplateRegression": "readerlab.analysis.fitting.template_regression",
    "conformance": "readerlab.api.commands.display",
    "curves": "readerlab.api.commands.score",
    "demo": "readerlab.api.commands.demo",
    "double_pass_noise": "readerlab.analysis.fitting.double_pass",
    "exclude": "readerlab.api.commands.exclude",
    "export": "readerlab.api.commands.export",
    "fit": "readerlab.api.commands.fit",
    "fit_psychometric": "readerlab.analysis.measures.psychometric",
    "generate": "readerlab.stimuli.sources",
    "issue_links": "readerlab.api.commands.serve",
    "load_plugins": "readerlab.core.plugins",
    "load_protocol": "readerlab.protocols.loading",
    "merge": "readerlab.api.commands.merge",
    "new": "readerlab.api.commands.new",
    "observe": "readerlab.api.commands.observe",
    "pack": "readerlab.api.commands.pack",
    "plan": "readerlab.api.commands.plan",
    "preview": "readerlab.api.commands.preview",
    "rating_area": "readerlab.analysis.rating_area",
    "ready_made": "readerlab.protocols.catalogue",
    "report": "readerlab.api.commands.report",
    "response_table": "readerlab.study.rows",
    "revoke_links": "readerlab.api.commands.serve",
    "run": "readerlab.api.commands.run",
    "score": "readerlab.api.commands.score",
    "serve": "readerlab.api.commands.serve",
    "show_patterns": "readerlab.api.commands.display",
    "simulate": "readerlab.api.commands.simulate",
    "solve_difficulty": "readerlab.api.difficulty",
    "status": "readerlab.api.commands.status",
    "stimuli": "readerlab.api.commands.stimuli",
    "summary": "readerlab.report.terminal",
    "withdraw": "readerlab.api.commands.withdraw",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
