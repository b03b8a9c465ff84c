"""Visual grading: the mean step on an ordinal scale, and the area that sets one condition against another."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from readerlab.analysis.measures.kernel import Kernel, mean_score
from readerlab.analysis.measures.left_out import ranking_kernel
from readerlab.analysis.measures.measure import HIGHER, Default, Measure, ScoringRules, StudyDesign, never, on_request
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.measures.readings import Answers, ClassReadings, Readings

SCORE = "score"
"""Stands for the ratings themselves, where a question's name would."""


def graded_images(readings: Readings, question: str) -> ClassReadings:
    """Both classes' readings that have an answer to a question, with that as their rating."""
    classes = (readings.present, readings.absent)
    grades = []
    for images in classes:
        given = images.grades.get(question)
        if given is None and question == SCORE and not readings.marks and not readings.on_own_scale:
            given = images.rating
        grades.append(np.full(len(images), np.nan) if given is None else given)
    every = ClassReadings(np.concatenate([images.units for images in classes]), np.concatenate(grades), {}, {})
    answered = ~np.isnan(np.concatenate(grades))
    if not answered.any():
        raise Unavailable(f"it needs answers to {question}")
    return every.only(answered)


def _mean_grade(readings: Readings, rules: ScoringRules, question: str) -> Kernel:
    images = graded_images(readings, question)
    return mean_score(readings, images, np.asarray(images.rating))


def _grade_default(design: StudyDesign, question: str) -> Default:
    if design.readings.answers is Answers.GRADES:
        return Default.EXPECTED
    return Default.ON_REQUEST if question == SCORE else Default.IF_POSSIBLE


def mean_grade(question: str) -> Measure:
    """The visual grading analysis score of a question."""
    return Measure(
        name=f"grade_{question}",
        title="mean score" if question == SCORE else f"mean grade of {question}",
        definition="The mean of the steps chosen, which takes the steps of the scale as evenly spaced.",
        define=partial(_mean_grade, question=question),
        better=HIGHER,
        all_pairs=never,
        takes=tuple(Answers),
        needs_both_classes=False,
        default=partial(_grade_default, question=question),
    )


def two_conditions(a: Readings, b: Readings, question: str) -> Readings:
    """One reader's grades in two conditions, as the two classes of an ROC area."""
    both = a.two_samples(graded_images(a, question), graded_images(b, question))
    return replace(both, condition=f"{a.condition} against {b.condition}")


def vgc_area(question: str) -> Measure:
    """Båth and Månsson's (2007) visual grading characteristic, for the readings that `two_conditions` gives."""
    return Measure(
        name=f"vgc_{question}",
        title="VGC area" if question == SCORE else f"VGC area of {question}",
        definition="The chance that an image of the first condition is graded above one of the second.",
        define=lambda readings, rules: ranking_kernel(readings),
        better=HIGHER,
        bounds=(0.0, 1.0),
        methods=("jackknife", "delong"),
        default=on_request,
        note=lambda rules: "A VGC area is 0.5 where two conditions are graded alike. Its difference is from 0.5.",
    )
