"""The methods paragraphs on model observers: those that read the images, and those fitted to the readers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from readerlab.analysis.fitting.results import FitMethod
from readerlab.analysis.observations import Method, Observation, PosteriorName
from readerlab.core.text import counted
from readerlab.protocols.observers import ObserverSettings
from readerlab.report.contents import ReportContents
from readerlab.report.wording import grouped_by_value, listing, span
from readerlab.study.folder import Study

_NOISE_PLACES = {
    "decision": "on the decision variable",
    "uniform": "equally on all channels",
    "variance": "on each channel in proportion to its variance",
    "covariance": "on the channels in proportion to their covariance",
}
_LOWER_BOUNDS: dict[PosteriorName | None, str] = {
    "MCMC": "Markov-chain Monte Carlo that did not converge",
    "Gaussian posterior": "the posterior for Gaussian images of the same mean and covariance",
    "Hotelling's search": "the largest likelihood ratio for Gaussian images of the same mean and covariance",
    "Hotelling's template": "the likelihood ratio for Gaussian images with the two classes' mean covariance",
    "learned posterior": "the Gaussian posterior with a correction from a neural network that was trained to denoise",
}


def observer_sentences(contents: ReportContents) -> Iterator[str]:
    """Each model observer that ran, with its channels and training, and each that did not."""
    study = contents.study
    if not study:
        if contents.models:
            yield f"The responses of {listing(contents.models)} were a model's, and are not counted as a reader's."
        return
    by_name: dict[str, dict[str, Observation]] = {}
    for (condition, name), observation in contents.dataset.observations.items():
        by_name.setdefault(name, {})[condition] = observation
    if by_name:
        yield "Model observers read every case of the study, and are not counted as readers."
    for name, observations in by_name.items():
        yield from _observer(study, name, observations)
    for name, conditions in contents.missing_observers.items():
        where = "" if conditions == study.conditions else f" in {listing(conditions)}"
        yield f"The observer '{name}' could not be run{where}; a note under Scores says why."


def _observer(study: Study, name: str, observations: dict[str, Observation]) -> Iterator[str]:
    """One account for all the conditions in which an observer was of one kind."""
    settings = {
        condition: study.protocol.conditions[condition].observers[observation.protocol_name or name]
        for condition, observation in observations.items()
    }
    groups = grouped_by_value(
        {condition: _kind(settings[condition], observations[condition].method) for condition in settings}
    )
    for kind, conditions in groups.items():
        where = f" in {listing(conditions)}" if len(groups) > 1 else ""
        yield f"The observer '{name}' was {kind}{where}."
        methods = [observations[condition].method for condition in conditions]
        trained = [settings[condition] for condition in conditions]
        facts = [*_channels(methods), *_training(methods), *_learning(methods), *_search(methods), *_handicaps(trained)]
        if study.protocol.task.has_free_marks and methods[0].scanning:
            facts.append("marked the highest separate peaks of its search in each image")
        if facts and not methods[0].fixed_estimator:
            yield f"It {listing(facts)}."


def _kind(settings: ObserverSettings, method: Method) -> str:
    if method.fixed_estimator:
        return "the ideal observer's companion, whose estimates do not change with its threshold"
    if method.unprocessed:
        return f"{_kind(settings, replace(method, unprocessed=None))}, and read the images before their processing"
    if method.background_known:
        return "a Bayesian observer that was told each image's background, and so bounds the ideal one"
    if method.lower_bound:
        correction = ", corrected for skewness by Edgeworth's series" if method.skew_corrected else ""
        return f"a lower bound on the ideal observer, by {_LOWER_BOUNDS[method.posterior]}{correction}"
    if method.fitted_to:
        return f"a model fitted to {method.fitted_to}"
    return settings.description()


def _channels(methods: list[Method]) -> Iterator[str]:
    counts = [method.channel_count for method in methods if method.channel_count]
    widths = [method.channel_width for method in methods if method.channel_width]
    if counts:
        width = f" of width {span(widths, '.3g')} pixels" if widths else ""
        yield f"had {span(counts)} channels{width}"


def _training(methods: list[Method]) -> Iterator[str]:
    ways = []
    if any(method.statistics == "exact" for method in methods):
        ways.append("used the images' exact statistics")
    if images := [method.training_images or 0 for method in methods if method.statistics == "trained"]:
        ways.append(f"was trained on {span(images, ',')} separate images")
    if folds := [method.folds or 0 for method in methods if method.statistics == "cross-fitted"]:
        ways.append(
            f"was cross-fitted in {span(folds)} folds, so that no image or patient was in both training and test"
        )
    if ways:
        yield " or, in other conditions, ".join(ways)


def _learning(methods: list[Method]) -> Iterator[str]:
    if steps := [method.training_steps for method in methods if method.training_steps]:
        yield f"trained each network for {span(steps, ',')} steps"


def _search(methods: list[Method]) -> Iterator[str]:
    if any(method.scanning for method in methods):
        yield "searched over the signal's unknown parameters"
    if any(method.level_tuned for method in methods):
        yield "added three broad channels to its templates, to allow for higher false peaks in bright regions"
    if steps := [method.steps for method in methods if method.steps]:
        chains = [method.chains or 0 for method in methods if method.steps]
        yield f"averaged over backgrounds with {span(chains)} Markov chains of {span(steps, ',')} steps for each image"


def _handicaps(settings: list[ObserverSettings]) -> Iterator[str]:
    levels: dict[str, list[float]] = {}
    for each in settings:
        for phrase, level in each.handicaps().items():
            levels.setdefault(phrase, []).append(level)
    for phrase, values in levels.items():
        if any(values):
            yield phrase.format(span(values))


def simulated_observer_phrase(recorded: dict[str, Any]) -> str:
    """The observer in a simulated reader's record."""
    settings = ObserverSettings.kinds()[recorded["kind"]].model_construct(**recorded)
    words = settings.description()
    if recorded.get("count"):
        words += f" ({recorded['count']} in all)"
    return words


def fit_sentences(method: FitMethod) -> Iterator[str]:
    """What was fitted to the readers, and how the models were compared."""
    noun = "simulated reader" if method.simulated else "reader"
    data = f"the {method.trials:,} choices of {counted(method.readers, noun)}"
    if method.data == "scores":
        data = "a score for each condition"
    yield f"Maximum likelihood was used to fit {listing(method.observers)} to {data}."

    places = dict.fromkeys(_NOISE_PLACES[place] for place in method.noise.values())
    parameters = [f"internal noise {listing(places, 'or')}"]
    if method.lapse:
        parameters.append("a lapse rate")
    if method.side_bias:
        parameters.append("a preference for one side")
    if method.tuned:
        parameters.append(f"the width of the channels or the eye filter of {listing(method.tuned)}")
    if method.estimates:
        parameters.append("the errors of their estimates")
    yield f"The free parameters were {listing(parameters)}."
    if method.rings:
        yield f"A free radial template, with weights on {method.rings} rings about the signal, was fitted too."
    if method.folds:
        yield f"Each model was tested on held-out cases, in {method.folds} folds."
