"""What can go wrong. Match on `reason`, never on the wording."""

from __future__ import annotations


class SpillwayError(Exception):
    """A call has failed. `reason` is a stable code, such as "not_found" or "unavailable"."""

    def __init__(self, reason: str, cause: str, fix: str = "") -> None:
        super().__init__(reason, cause, fix)
        self.reason = reason
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause}; {self.fix}" if self.fix else self.cause


class JobFailed(SpillwayError):
    """A job did not complete. `reason` is its reason code, such as "time_limit"."""


class OverBudget(SpillwayError):
    """An executor posted nothing, since the job could have taken it past its budget."""


class RemoteError(Exception):
    """The traceback of an exception that a function raised at the site, as text."""
