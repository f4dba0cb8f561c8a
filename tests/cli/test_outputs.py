"""An output replaces an earlier one of its own kind and job, and nothing else."""

from pathlib import Path

import pytest

from grader import Options, Submission, UsageError, verify_record
from grader.board.page import render_page
from grader.board.ranking import build_board
from grader.cli.output import check_outputs
from grader.host.paths import personal_key
from grader.report.comparison import compare_results, comparison_csv
from grader.report.plot import drawing, image_of

RELEASED = Path(__file__).parents[1] / "released/41045f9"


def test_each_kind_is_known_again_and_taken_for_no_other(tmp_path):
    with drawing() as figure:
        made = [("plot", image_of(figure, kind)) for kind in ("png", "svg", "pdf")]
    made += [("page", render_page(build_board([]))), ("table", comparison_csv(compare_results([])))]
    made += [("record", (RELEASED / "records/accepted.json").read_bytes())]
    made += [("inputs", (RELEASED / "saved.pt").read_bytes())]
    path = tmp_path / "file"
    for kind, data in made:
        path.write_bytes(data)
        check_outputs({kind: str(path)}, [])
        for other in {"trace", "trace lines", *dict(made)} - {kind}:
            with pytest.raises(UsageError, match="it exists, and is not"):
                check_outputs({other: str(path)}, [])
        assert path.read_bytes() == data


def test_a_record_replaces_only_an_empty_file_or_its_own_jobs(warm, tmp_path):
    def grade(path, problem="relu", **changes):
        options = Options(mode="test", device="cpu", **{"user": "ada", "job": "1"} | changes)
        return warm.grade(Submission.from_source(""), problem, options, record=path)

    record, source = tmp_path / "record.json", tmp_path / "problem.py"
    record.touch()
    source.write_text("# mine")
    for _ in range(2):
        assert grade(record).date == verify_record(record, f"{personal_key()}.pub").date
    before = record.read_bytes()
    for path, changes in [
        (source, {}),
        (record, {"user": "bob"}),
        (record, {"job": "2"}),
        (record, {"problem": "top_k"}),
    ]:
        with pytest.raises(UsageError, match="is not a record of the same problem, user and job"):
            grade(path, **changes)
    assert (record.read_bytes(), source.read_text()) == (before, "# mine")
