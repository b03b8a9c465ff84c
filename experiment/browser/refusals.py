"""Why a request was not served, in words that a reader may see."""


class Refusal(Exception):
    """The page acts on the status, and shows the words."""

    status = 400
    words = "The server could not understand the page. Reload it to go on."


class WrongOrigin(Refusal):
    status = 403
    words = "This request came from another site."


class NoSuchLink(Refusal):
    status = 404
    words = "This link doesn't work. Ask the study's manager for a new one."


class NoSuchPage(Refusal):
    status = 404
    words = "There is no such page."


class InAnotherTab(Refusal):
    status = 409
    words = "You are now reading in another tab or on another computer."


class SittingClosed(Refusal):
    status = 410
    words = "The sitting has closed."


class TooManyRequests(Refusal):
    status = 429
    words = "There were too many requests. Wait a moment."


class CannotOpen(Refusal):
    """The cause may name a case, a file or another reader, so only the manager is told it."""

    status = 503
    words = (
        "Your reading can't be opened just now. If it is open at a reading station, stop it there. "
        "Otherwise ask the study's manager, who can see why."
    )


class CannotGoOn(Refusal):
    """Likewise."""

    status = 503
    words = "The server can't save or load just now, and the study's manager can see why. This page keeps trying."
