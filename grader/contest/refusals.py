"""Why the rules turn a request down. The site gives each its own status, and any other `UsageError` 422."""

from grader.errors import UsageError


class NotSignedIn(UsageError):
    pass


class Forbidden(UsageError):
    pass


class NotFound(UsageError):
    pass


class NameTaken(UsageError):
    pass


class TooMany(UsageError):
    """Over a quota or a rate limit."""

    def __init__(self, message: str, retry_seconds: float) -> None:
        super().__init__(message)
        self.retry_seconds = retry_seconds
