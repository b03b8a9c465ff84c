"""How sound `fit`'s held-out log likelihood and verdict are, on easy, ordinary, tiny and no-effect studies.

    python benchmarks/fit_verdicts.py [STUDIES]

Four simulated readers share a decision variable, and each has their own internal noise, side bias and 2% of lapses.
Three observers are fitted, whose decision variables correlate with the readers' as the design says.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from readerlab.analysis.fitting.candidate import Candidate
from readerlab.analysis.fitting.candidate_fit import CandidateFit
from readerlab.analysis.fitting.comparison import held_out_log_likelihood, judge_observers
from readerlab.analysis.fitting.features import Features
from readerlab.analysis.fitting.trials import ChoiceTrials
from readerlab.protocols.fitting import Fitting
from readerlab.protocols.observers import ChannelizedSettings

READERS = 4


@dataclass(frozen=True)
class Design:
    """A kind of study. An observer that correlates by 1 is the readers' own, unless they only guess."""

    name: str
    cases: int
    dprime: float
    correlations: tuple[float, ...] = (1.0, 0.9, 0.6)
    lapse: float = 0.02


DESIGNS = [
    Design("Ordinary", 300, 2.0),
    Design("Small", 40, 2.0),
    Design("Tiny", 8, 2.0),
    Design("Easy", 60, 4.0),
    Design("Very easy", 60, 15.0),
    Design("No signal", 60, 0.0),
    Design("No effect: equally good observers", 100, 2.0, correlations=(0.9, 0.9, 0.9)),
    Design("No effect: readers guess", 60, 2.0, lapse=1.0),
]


def one_study(design: Design, seed: int) -> dict[str, float]:
    """What the verdict was, and how well the first observer predicted."""
    rng = np.random.default_rng(seed)
    external = rng.normal(size=(design.cases, 2))
    seen = external + np.array([design.dprime, 0])
    noises = np.exp(rng.normal(0, 0.2, (READERS, 1)))
    sides = rng.integers(2, size=(READERS, design.cases))
    probits = (seen[:, 0] - seen[:, 1]) / (np.sqrt(2) * noises) + rng.normal(0, 0.1, (READERS, 1)) * (2 * sides - 1)
    truth = (design.lapse / 2 + (1 - design.lapse) * ndtr(probits)).ravel()
    readers, cases = np.indices(sides.shape).reshape(2, -1)
    table = pd.DataFrame({"reader": readers, "condition": "c", "case": cases + 1}).astype(str).astype("category")
    table = table.assign(correct=1.0 * (rng.random(len(truth)) < truth), present_side=sides.ravel())
    trials = ChoiceTrials.of(table, ["c"], 2, recorded_by_study=True)

    fits = []
    for number, correlation in enumerate(design.correlations):
        ratings = correlation * seen + np.sqrt(1 - correlation**2) * rng.normal(size=seen.shape)
        features = {"c": Features.from_ratings([ratings], np.ones(1))}
        candidate = Candidate(str(number), ChannelizedSettings(kind="cho"), "decision", features)
        fits.append(CandidateFit(candidate, trials, Fitting(), {}))
    # Shuffled, so that a tie doesn't favour the readers' own observer.
    ranked = sorted((fits[index].scored for index in rng.permutation(len(fits))), key=lambda each: -each.held_out.sum())
    verdict = judge_observers(ranked, trials.cases)

    own = "0" if design.correlations[0] == 1 and design.lapse < 1 else None
    is_named = verdict.beats_chance and not verdict.close
    chances = np.clip(fits[0].held_out_chances, 1e-12, 1 - 1e-12)
    shown = held_out_log_likelihood(trials.correct, chances, trials.cases)
    expected = np.mean(truth * np.log(chances) + (1 - truth) * np.log(1 - chances))
    return {
        "first": verdict.best == own,
        "named": is_named and verdict.best == own,
        "misnamed": is_named and verdict.best != own,
        "misjudged": own in verdict.beaten if own else bool(verdict.beaten),
        "held_out": shown.estimate,
        "ideal": np.mean(truth * np.log(truth) + (1 - truth) * np.log(1 - truth)),
        "covers": shown.low < expected < shown.high,
    }


def main(studies: int) -> None:
    """Print a table of Markdown, with a row for each design."""
    print(
        "| Study | Cases, d′ | True observer: ranks first, is called best | Another is called best "
        '| False "clearly beats" | Held-out log likelihood: mean, worst, ideal | Interval covers |'
    )
    print("|---" * 7 + "|")
    for design in DESIGNS:
        table = pd.DataFrame([one_study(design, seed) for seed in range(studies)])
        mean = table.mean()
        found = "-" if design.name.startswith("No effect") else f"{mean['first']:.1%}, {mean['named']:.1%}"
        print(
            f"| {design.name} | {design.cases}, {design.dprime:g} | {found} | {mean['misnamed']:.1%} "
            f"| {mean['misjudged']:.1%} | {mean['held_out']:.2f}, {table['held_out'].min():.2f}, {mean['ideal']:.2f} "
            f"| {mean['covers']:.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", type=int, nargs="?", default=200)
    main(parser.parse_args().studies)
