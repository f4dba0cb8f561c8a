"""Names each step of the problem's code, so that an exception, a hang or a crash in it is blamed rightly."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from grader.core.result import Verdict
from grader.errors import ProblemError, UsageError
from grader.referee.stop import Stop
from grader.wire.protocol import Activity

_LIBRARIES = (str(Path(__file__).parent.parent), str(Path(torch.__file__).parent), "<")
_BUNDLED = str(Path(__file__).parent.parent / "bundled")


class Watch:
    def __init__(self, fd: int, problem_seconds: float, own_seconds: float) -> None:
        """`own_seconds` bounds the referee's other steps."""
        self._fd, self._seconds = fd, problem_seconds
        self._steps = [("the referee", Verdict.GRADER_ERROR, own_seconds)]
        self._post()

    def _post(self) -> None:
        Activity(*self._steps[-1]).write(self._fd)

    @contextmanager
    def waiting(self, seconds: float) -> Iterator[None]:
        """Bounds the referee's own steps meanwhile, which include waiting for the player."""
        self._steps.append(("the referee", Verdict.GRADER_ERROR, seconds))
        self._post()
        try:
            yield
        finally:
            self._steps.pop()
            self._post()

    @contextmanager
    def doing(self, place: str, blame: Verdict = Verdict.PROBLEM_ERROR) -> Iterator[None]:
        """Any exception becomes a `ProblemError` that names `place`. On a hang or a crash, the clerk gives `blame`."""
        self._steps.append((place[:300], blame, self._seconds))
        self._post()
        try:
            yield
            if torch.cuda.is_initialized():
                torch.cuda.current_stream().synchronize()
        except (ProblemError, UsageError, Stop):
            raise
        except (Exception, SystemExit) as error:
            raise ProblemError(f"{place[:1].upper()}{place[1:]} raised {_explain(error)}") from error
        finally:
            self._steps.pop()
            self._post()


def _explain(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [each for each in frames if each.filename.startswith(_BUNDLED) or not each.filename.startswith(_LIBRARIES)]
    theirs = [each for each in theirs if Path(each.filename).name != "contextlib.py"]
    where = f" ({theirs[-1].filename}, line {theirs[-1].lineno}, in {theirs[-1].name})" if theirs else ""
    return f"{type(error).__name__}: {str(error)[:2000]}{where}"
