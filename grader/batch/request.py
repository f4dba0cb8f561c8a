"""What `grade batch` is asked to do."""

from dataclasses import dataclass

from grader.core.options import Options


@dataclass(frozen=True, kw_only=True)
class BatchRequest:
    input: str
    out: str
    problems: str | None = None
    options: Options
    case_args: tuple[str, ...] = ()
    kernel: str | None = None
    devices: tuple[str, ...] = ("auto",)
    jobs: int | None = None
    queue: str | None = None
    device_type: str
    """That of `devices` or, with a queue, of the workers that may take the jobs."""
