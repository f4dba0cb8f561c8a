"""Grades a problem as a stranger's, as on another host, and prints the result or the refusal.

python -m tests.sandbox.foreign HOST PROBLEM SUBMISSION KEY
"""

import dataclasses
import json
import sys

from tests.hosts import imitate

if __name__ == "__main__":
    host, problem, submission, key = sys.argv[1:]
    from grader import Grader, Options, load_problem
    from grader.errors import GraderError

    imitate(host)
    options = Options(device="cpu", precision=0.2, allow_weak_isolation=True)
    with Grader(key) as grader:
        try:
            result = grader.grade(submission, dataclasses.replace(load_problem(problem), foreign=True), options)
            print(json.dumps(result.to_json()))
        except GraderError as error:
            print(json.dumps({"refusal": str(error)}))
