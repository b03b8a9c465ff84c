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
    "Obuchowski and Rockette's method for random readers and cases (Commun Stat Simul Comput 24:285, 1995), "
    "with {covariances} and Hillis's degrees of freedom (Stat Med 26:596, 2007)"
)

VARIANCE_METHODS = {
    "or-jackknife": _OBUCHOWSKI_ROCKETTE.format(covariances="jackknife covariances"),
    "or-delong": _OBUCHOWSKI_ROCKETTE.format(covariances="DeLong's covariances (Biometrics 44:837, 1988)"),
    "jackknife": "the jackknife over cases, with the reader or model fixed",
    "delong": "DeLong's method over cases, with the reader or model fixed",
    "fixed-jackknife": "the jackknife over cases, with the readers fixed, so that the results are about them alone",
    "fixed-delong": "DeLong's method over cases, with the readers fixed, so that the results are about them alone",
    "fixed-ustat": "Gallas's U-statistics, with the readers fixed, so that the results are about them alone",
    "ustat": "Gallas's U-statistics, as in iMRMC (Commun Stat Theory Methods 38:2586, 2009)",
    "ustat-centred": "Gallas's U-statistics, on scores less their means",
    "perfect-score": "Wilson's interval for the side whose cases all scored alike",
}
"""Each completes "Standard errors came from ...", for a row's `variance`."""

INTERVAL_METHODS = {
    "t": "Student's t intervals",
    "wilson": "Wilson's score intervals (from the effective number of cases)",
    "skew": "score intervals that allow for the skew and the heavy tails of the cases' scores",
    "transformed-wilson": "Wilson's score intervals carried over from the underlying proportion or mean square",
    "unanimous": "Wilson's limits on the share of cases that could differ, since none did",
    "squared-t": "Student's t intervals for the ratio of d′, squared",
}
"""Each completes "Intervals were ...", for a row's `interval`."""


def checked_method(method: str) -> str:
    """One of `METHODS`, from any letter case."""
    if method.lower() not in METHODS:
        raise unknown("method", method, METHODS)
    return method.lower()
