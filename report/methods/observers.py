"""The methods paragraphs on model observers: those that read the images, and those fitted to the readers."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from readerlab.analysis.fitting.results import FitMethod
from readerlab.analysis.observations import Method, Observation, PosteriorName
from readerlab.core.text import counted
from readerlab.protocols.condition import Condition
from readerlab.protocols.observers import (
    NOISE_PLACES,
    ChannelizedSettings,
    ClassifierSettings,
    NonPrewhiteningSettings,
    ObserverSettings,
)
from readerlab.report.contents import ReportContents
from readerlab.report.methods.channels import channel_sentences, eye_filter_sentences
from readerlab.report.wording import conditions_listed, grouped_by_value, listing, span
from readerlab.study.folder import Study

_SOURCES = {
    "ideal": "Barrett and Myers 2004",
    "hotelling": "Barrett et al. 1993",
    "npw": "Barrett et al. 1993",
    "cho": "Myers and Barrett 1987",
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
            yield f"The responses of {listing(contents.models)} were taken as fixed, and are in no mean over readers."
        return
    by_name: dict[str, dict[str, Observation]] = {}
    for (condition, name), observation in contents.dataset.observations.items():
        by_name.setdefault(name, {})[condition] = observation
    if by_name:
        which = "that was not excluded" if any(exclusion.case for exclusion in study.exclusions) else "of the study"
        yield f"Model observers read every case {which}, and were not counted as readers."
    for name, observations in by_name.items():
        yield from _observer(study, name, observations)
    for name, conditions in contents.missing_observers.items():
        where = "" if conditions == study.conditions else f" in {conditions_listed(conditions)}"
        yield f"The observer '{name}' could not be run{where}."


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
        where = f" in {conditions_listed(conditions)}" if len(groups) > 1 else ""
        yield f"The observer '{name}' was {kind}{where}."
        methods = [observations[condition].method for condition in conditions]
        if methods[0].fixed_estimator:
            continue
        yield from _filter_sentences(study, {condition: settings[condition] for condition in conditions}, observations)
        facts = [*_likelihood(methods), *_training(methods), *_learning(methods), *_search(methods)]
        facts += _handicaps([settings[condition] for condition in conditions])
        if study.protocol.task.has_free_marks and methods[0].scanning:
            facts.append("marked the highest separate peaks of its search in each image")
        if facts:
            yield f"It {listing(facts)}."


def _filter_sentences(
    study: Study, settings: dict[str, ObserverSettings], observations: dict[str, Observation]
) -> Iterator[str]:
    """An observer's channels or eye filter, which a condition may set for itself."""
    groups = grouped_by_value({name: repr(each) for name, each in settings.items()}).values()
    accounts: dict[str, str] = {}
    for names in groups:
        methods = [observations[name].method for name in names]
        words = " ".join(_filters(settings[names[0]], methods, [study.protocol.conditions[name] for name in names]))
        accounts |= dict.fromkeys(names, words)
    for words, names in grouped_by_value(accounts).items():
        if words and len(names) < len(settings):
            yield f"In {conditions_listed(names)}, {words[0].lower()}{words[1:]}"
        elif words:
            yield words


def _kind(settings: ObserverSettings, method: Method) -> str:
    if method.fixed_estimator:
        return "the ideal observer restricted to one estimate for each image, whatever its threshold, as a reader is"
    if method.unprocessed:
        return f"{_kind(settings, replace(method, unprocessed=None))}, and read the images before their processing"
    if method.background_known:
        return "a Bayesian observer that was told each image's background, and so bounds the ideal one"
    if method.splits_by_name:
        return f"a lower bound on the ideal observer, by {method.title}"
    if method.lower_bound:
        correction = ", corrected for skewness by Edgeworth's series" if method.skew_corrected else ""
        return f"a lower bound on the ideal observer, by {_LOWER_BOUNDS[method.posterior]}{correction}"
    if method.fitted_to:
        return f"a model fitted to {method.fitted_to}"
    source = _SOURCES.get(getattr(settings, settings.tag))
    return f"{settings.description()} ({source})" if source else settings.description()


def _filters(settings: ObserverSettings, methods: list[Method], conditions: list[Condition]) -> Iterator[str]:
    if isinstance(settings, ChannelizedSettings | ClassifierSettings) and settings.channels:
        yield from channel_sentences(settings, settings.channels, methods)
    elif isinstance(settings, NonPrewhiteningSettings):
        yield from eye_filter_sentences(settings, conditions)


def _likelihood(methods: list[Method]) -> Iterator[str]:
    exact = [method for method in methods if method.posterior == "closed form"]
    if exact:
        yield "computed the likelihood ratio in closed form"
    grids = [math.prod(method.hypotheses) for method in methods if method.hypotheses]
    if max(grids, default=1) > 1:
        yield f"weighed {span(grids, ',')} possible signals by their prior probabilities"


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
        yield (
            f"averaged over backgrounds with {span(chains)} Markov chains of {span(steps, ',')} steps for each image "
            "(Kupinski et al. 2003)"
        )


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
    names = listing(f"'{name}'" for name in method.observers)
    subject = f"observers {names} were each" if len(method.observers) > 1 else f"observer {names} was"
    yield f"The {subject} fitted by maximum likelihood to {data}."

    places = dict.fromkeys(NOISE_PLACES[place] for place in method.noise.values())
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
        yield (
            f"Each model was judged by its log likelihood in {method.folds}-fold cross-validation over cases, "
            "with weak priors on each reader's parameters."
        )
