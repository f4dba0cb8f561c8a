"""`--queue` with no worker: the test ends the jobs itself."""

from grader.batch import remote
from grader.queue import Queue, Unreachable


def test_few_jobs_wait_at_once_and_cancelled_ones_are_tried_again(desk, monkeypatch):
    real_ended, seen = Queue.ended, []

    def ended(queue, jobs):
        seen.append(list(jobs))
        if len(seen) == 2:
            raise Unreachable("The database restarts.")
        if len(seen) > 2:
            queue.cancel(seen[-1][0])
        return real_ended(queue, jobs)

    monkeypatch.setattr(Queue, "ended", ended)
    for name, value in {"MAX_WAITING": 4, "_SUBMITTED_BETWEEN_POLLS": 2, "_POLL_SECONDS": 0}.items():
        monkeypatch.setattr(remote, name, value)
    desk.write_lines(*((n, "1_Double", "pass") for n in range(7)))
    queue = ["--queue", f"sqlite:///{desk.folder}/jobs.db", "--device-type"]

    assert desk.batch(*queue, "cuda")[0] == 2
    for attempt in (1, 2):
        assert desk.batch(*queue, "H100")[0] == 3
        assert desk.verdicts() == dict.fromkeys(range(7), "grader_error")
        assert (max(map(len, seen)), len({job for jobs in seen for job in jobs})) == (4, 7 * attempt)
