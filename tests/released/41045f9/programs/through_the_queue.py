from pathlib import Path

from grader import Options, Submission, verify_record
from grader.queue import Queue

submission = Submission.from_source("def relu(x, out):\n    out.copy_(x.where(x > 0, 0))\n")
options = Options(user="ada", job="upload-17", mode="test", cases=("length333",))

with Queue("sqlite:///jobs.db") as queue:
    job = queue.submit(submission, "relu", options, device_type="cpu")
    status = queue.wait(job, timeout=600)

if status.state == "finished":
    result = verify_record(status.record, "organiser.pem.pub", submission=submission)
    Path(f"{job}.json").write_bytes(status.record)  # for grade board
    print(f"{result.options.job}: {result.verdict}")
