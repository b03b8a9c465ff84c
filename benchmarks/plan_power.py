"""The real power of studies that `plan` sizes from pilots of several sizes.

    python benchmarks/plan_power.py [PILOTS]

Simulated readers rate the same cases in two conditions. Each plan is for 10 readers to detect a difference of 0.05 in
the ROC area with 80% power. Its real power comes from the variances of one very large pilot.
"""

import sys

import numpy as np
import pandas as pd

from readerlab import api
from readerlab.analysis.power import Plan

PILOT_SIZES = ((2, 20), (3, 50), (5, 20), (5, 100), (10, 200))
"""Readers and cases."""
READERS, EFFECT = 10, 0.05


def plan_from(rng: np.random.Generator, readers: int, cases: int) -> Plan:
    """From a pilot that follows Roe and Metz's model, in which half of the cases have a signal."""
    truth = np.arange(cases) % 2
    skill = 1.5 + rng.normal(0, 0.2, (readers, 1)) + rng.normal(0, 0.1, (2, readers, 1))
    shares = {(cases,): 0.3, (2, 1, cases): 0.1, (readers, cases): 0.2, (2, readers, cases): 0.4}
    noise = sum(rng.normal(0, share**0.5, shape) for shape, share in shares.items())
    names = {"condition": ["a", "b"], "reader": range(readers), "case": range(cases)}
    pilot = pd.MultiIndex.from_product(names.values(), names=list(names)).to_frame(index=False)
    pilot = pilot.assign(truth=truth[pilot["case"]], score=(skill * truth + noise).ravel())
    return api.plan(pilot, effect=EFFECT, readers=READERS)


def main(pilots: str = "400") -> None:
    """Print a row for each size of pilot."""
    rng = np.random.default_rng(0)
    true = plan_from(rng, 200, 2000)
    needed = true.cases(READERS)
    assert needed
    print(f"The study needs {needed} cases.\n")
    print("| Pilot | Gives a size | Median real power | One in ten is below | Is below `power_low` |")
    print("|---|---|---|---|---|")
    for readers, cases in PILOT_SIZES:
        powers, limits = [], []
        for _ in range(int(pilots)):
            plan = plan_from(rng, readers, cases)
            if size := plan.cases(READERS):
                powers.append(true.power(READERS, size))
                limits.append(plan.power_low(READERS, size))
        rates = [len(powers) / int(pilots), *np.quantile(powers, [0.5, 0.1]), np.less(powers, limits).mean()]
        print(f"| {readers} readers x {cases} cases | {' | '.join(f'{rate:.0%}' for rate in rates)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
