"""The ways in which a variance or an interval can be found, by the keys that rows of results carry."""

from dataclasses import dataclass

from readerlab.core.errors import unknown


@dataclass(frozen=True)
class InferenceMethod:
    """A way to find the variance of a score."""

    name: str
    leaves_cases_out: bool
    """Whether a case's influence is the change on leaving it out, or else DeLong's structural component."""
    pools_readers: bool
    """Whether readers' scores make one U-statistic, as in iMRMC, and are not analysed as Obuchowski and Rockette do."""


METHODS = {
    "jackknife": InferenceMethod("jackknife", leaves_cases_out=True, pools_readers=False),
    "delong": InferenceMethod("delong", leaves_cases_out=False, pools_readers=False),
    "ustat": InferenceMethod("ustat", leaves_cases_out=True, pools_readers=True),
}
"""What a user may ask for."""

_OBUCHOWSKI_ROCKETTE = (
    "a multi-reader multi-case analysis that takes both readers and cases as random (Obuchowski and Rockette 1995), "
    "with {covariances} and Hillis's degrees of freedom (Hillis 2007)"
)
_READERS_FIXED = "with the readers fixed, so that the results are about them alone"

VARIANCE_METHODS = {
    "or-jackknife": _OBUCHOWSKI_ROCKETTE.format(covariances="jackknife covariances"),
    "or-delong": _OBUCHOWSKI_ROCKETTE.format(covariances="covariances from structural components (DeLong et al. 1988)"),
    "jackknife": "the jackknife over cases",
    "delong": "the cases' structural components (DeLong et al. 1988)",
    "fixed-jackknife": f"the jackknife over cases, {_READERS_FIXED}",
    "fixed-delong": f"the cases' structural components (DeLong et al. 1988), {_READERS_FIXED}",
    "fixed-ustat": f"U-statistics (Gallas et al. 2009), {_READERS_FIXED}",
    "ustat": "U-statistics, as in iMRMC (Gallas et al. 2009)",
    "ustat-centred": "U-statistics of the scores less their means",
    "perfect-score": "Wilson's interval for the side whose cases all scored alike",
}
"""Each completes "Standard errors came from ...", for a row's `variance`."""

INTERVAL_METHODS = {
    "t": "Student's t intervals",
    "t-cases": "Student's t intervals for the sampling of cases alone",
    "t-and-own": "Student's t intervals widened to what the readers' own intervals imply",
    "t-and-other": "Student's t intervals that, beside a perfect score, were widened to the other score's own interval",
    "wilson": "score intervals (Wilson 1927) from the effective number of cases",
    "skew": "score intervals that allow for skew and heavy tails",
    "transformed-wilson": "intervals transformed from the score interval of the underlying proportion or mean square",
    "unanimous": "exact binomial limits on the share of cases that could have differed",
    "squared-t": "the squares of Student's t limits on the ratio of d′",
}
"""Each completes "The intervals were ...", for a row's `interval`."""


def checked_method(method: str) -> str:
    """One of `METHODS`, from any letter case."""
    if method.lower() not in METHODS:
        raise unknown("method", method, METHODS)
    return method.lower()
