"""OLD FORM."""

from dataclasses import replace
from functools import partial

from readerlab.api.observing import conditions, cross_fitting
from readerlab.api.observing.batches import TrialBatch
from readerlab.api.observing.folds import fold_of_each as fold_of_each


def _old(a):
    d = {"rating": a.ratings, "external_sd": a.external_sd} | {f"estimate/{k}": v for k, v in a.estimates.items()}
    if a.peaks:
        d |= {f"peak/{k}": v for k, v in (a.peaks.parameters | {"height": a.peaks.heights}).items()}
    return d


def chunks_of(study, setup, prepared):
    return [partial(TrialBatch.of, study, setup, *span) for span in conditions._spans(study, setup.name)]


def read_chunk(prepared, chunk, label, **options):
    return _old(prepared.read_batch(chunk, label))


def cross_fit(setup, settings, images, patients, label, **options):
    trials = cross_fitting.ImportedTrials(images, patients, None, {})
    return None, _old(cross_fitting.cross_fit(settings, replace(setup, for_fit=True, search_peaks=6), trials, label))
