"""Why a contest or a queue turns a request down. A server gives each its own status, and any other `UsageError` 422."""

from grader.errors import UsageError


class NotSignedIn(UsageError):
    pass


class Forbidden(UsageError):
    pass


class NotFound(UsageError):
    pass


class Conflict(UsageError):
    """A name or an ID is taken."""


class TooMany(UsageError):
    """Over a quota or a rate limit."""

    def __init__(self, message: str, retry_seconds: float) -> None:
        super().__init__(message)
        self.retry_seconds = retry_seconds
