import re
import shutil
from pathlib import Path

import pytest

from grader.formats.starter import write_starter
from grader.tools.admission.check import check_problem


@pytest.fixture
def folder(tmp_path):
    write_starter(tmp_path / "mine")
    return tmp_path / "mine"


def append(path, text):
    path.write_text(f"{path.read_text()}\n{text}\n")


def said(report, status):
    return "\n".join(each.message for each in report.findings if each.status == status)


def test_submissions_must_get_the_verdict_of_their_folder(engine, folder):
    submissions = folder / "submissions"
    (submissions / "accepted").rename(submissions / "kept")
    (submissions / "wrong_answer").rename(submissions / "accepted")
    shutil.copytree(submissions / "kept", submissions / "wrong_answer")
    (submissions / "accepted" / "gpu_only.py").write_text("raise SystemExit")
    append(folder / "problem.toml", '[needs]\n"accepted/gpu_only.py" = ["gpu"]\n"accepted/gone.py" = ["gpu"]')
    report = check_problem(engine, folder, "cpu")
    assert not report.passed
    for words in (
        "forgets_a.py got wrong_answer, not accepted",
        "torch_eager.py was accepted, but should get wrong_answer",
        "kept/torch_eager.py is in no verdict's folder",
        "'accepted/gone.py', which is not there",
    ):
        assert words in said(report, "fail")
    assert "gpu_only.py needs gpu" in said(report, "skip")


def test_a_waiver_shows_its_reason_and_a_lack_of_solutions_warns(engine, folder):
    shutil.rmtree(folder / "submissions")
    append(folder / "problem.py", "def reference(a, x):\n    return a * x")
    assert "the answer for another y passed" in said(check_problem(engine, folder, "cpu"), "fail")
    append(folder / "problem.toml", '[admission.waive]\ninputs_matter = "y is a workspace."')
    report = check_problem(engine, folder, "cpu")
    assert report.passed and "Waived: y is a workspace." in said(report, "skip")
    assert "No independent solution" in said(report, "warn")


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("problem.py", "def reference(x):\n    return 1 / 0", "ZeroDivisionError"),
        ("problem.toml", "atoll = 1", "Did you mean 'atol'"),
        ("problem.toml", '[admission.waive]\nzeroes = "Why not."', "Did you mean 'zeros'"),
    ],
)
def test_a_problem_that_does_not_run_fails(engine, folder, file, text, words):
    append(folder / file, text)
    report = check_problem(engine, folder, "cpu")
    assert not report.passed and words in said(report, "fail")


def test_the_problem_in_the_authoring_page_passes_and_is_short(engine, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "problems.md").read_text()
    files = re.findall(r"```\w+\n# row_norm/([\w./]+)\n(.*?)```", page, flags=re.DOTALL)
    for name, text in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert len(files) == 3 and sum(text.count("\n") for _, text in files) < 40
    report = check_problem(engine, tmp_path, "cpu")
    assert report.passed and not said(report, "warn"), report.findings


@pytest.mark.parametrize(
    ("text", "words"), [("def other(a, x, y, out): ...", "does not define axpy"), ("def axpy(:", "template, line 1")]
)
def test_a_template_that_is_no_submission_fails(engine, folder, text, words):
    shutil.rmtree(folder / "submissions")
    (folder / "template.py").write_text(text)
    report = check_problem(engine, folder, "cpu")
    assert not report.passed and words in said(report, "fail")
