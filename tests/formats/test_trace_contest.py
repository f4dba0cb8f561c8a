"""A contest and a batch on a SOL-ExecBench problem and a Tensara problem."""

import json

from grader import Options, load_problem
from grader.contest.rules import versions
from grader.queue.job import decode_job
from tests.contest.hall import Hall
from tests.formats.test_tensara import ADDS_INTO_ZEROS, DEFINITION
from tests.formats.test_trace_solutions import ADDS
from tests.formats.trace_files import sol, solution, workload


def test_a_contest_admits_shows_and_queues_them(tmp_path, write, warm):
    paths = {"scale_rows": sol(tmp_path, [workload(40)]), "row-stats": write("row-stats/def.py", DEFINITION).parent}
    files = {
        "scale_rows": solution(tmp_path / "s.json", {"main.py": ADDS}),
        "row-stats": write("s.py", ADDS_INTO_ZEROS),
    }
    hall = Hall(tmp_path / "contest", f"sqlite:///{tmp_path}/queue.db")
    try:
        strict = f'{{ path = "{paths["scale_rows"]}", case_args = ["required_matched_ratio=1"] }}'
        hall.configure(problems=f'[{strict}, "{paths["row-stats"]}"]')
        assert versions.admit_new(hall.contest, "cpu", print)
        ada = hall.user("ada")
        for name, file in files.items():
            assert load_problem(paths[name]).signature.partition("(")[0] in ada.http.get(f"/problems/{name}").text
            assert ada.post(file.read_bytes(), name, "test", file.name).status_code == 202
        jobs = [decode_job(hall.worker.take(name).payload) for name in hall.queued()]
    finally:
        hall.close()
    assert len(jobs) == 2
    for job in jobs:
        problem = load_problem(paths[job.problem], case_args=job.case_args)
        assert problem.sha256 == job.problem_sha256
        assert warm.grade(job.submission, problem, Options(mode="test", device="cpu")).accepted


def test_a_batch_finds_and_grades_them(tmp_path, write, cli):
    sol(tmp_path / "set", [workload()])
    write("set/row-stats/def.py", DEFINITION)
    text = solution(tmp_path / "s.json", {"main.py": ADDS}).read_text()
    samples = [
        {"id": 1, "problem": "scale_rows", "source": text, "filename": "s.json"},
        {"id": 2, "problem": "row-stats", "source": "def solution(*arguments): pass"},
    ]
    write("in.jsonl", "\n".join(map(json.dumps, samples)))
    done = cli("batch", "in.jsonl", "--problems", "set", "--out", "out", "--device", "cpu", "--mode", "test")
    assert done.returncode == 0, done.stderr
    results = map(json.loads, (tmp_path / "out/results.jsonl").read_text().splitlines())
    assert {each["id"]: each["verdict"] for each in results} == {1: "accepted", 2: "wrong_answer"}
