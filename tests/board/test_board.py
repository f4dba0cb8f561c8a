import hashlib
import json
import multiprocessing
import os
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from unittest.mock import Mock

import pytest

from grader.board import reading
from grader.board.page import render_page
from grader.board.ranking import Verified, board_json, build_board, why_excluded
from grader.cli.main import run
from grader.core.options import Options
from grader.core.problem import Limits
from grader.core.result import Clock, Host, Isolation, SubmissionInfo
from grader.records.keys import generate_key, load_keyring
from grader.records.record import sign_record, verify_record
from tests.children import child_env
from tests.records.results import CONTROLS, HOSTILE, make_case, make_refusal, make_result


def board_of(*results):
    return build_board(Verified(f"{number}.json", result) for number, result in enumerate(results))


class Page(HTMLParser):
    def __init__(self, data):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(data.decode())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


GPU_CLOCK = Clock(name="outside", error_us=0.2)


def entry(user, score, source=None, error=0.1, **changes):
    sha256 = hashlib.sha256(repr(source or (user, score)).encode()).hexdigest()
    return make_result(
        score, error, user, **{"clock": GPU_CLOCK, "submission": SubmissionInfo(name="k", sha256=sha256)} | changes
    )


def test_each_users_best_is_ranked_and_only_the_clocks_error_makes_a_tie():
    scores = [("cy", 12.0), ("ada", 30.0), ("ada", 10.0), ("bo", 10.15), ("ada", 11.0), (None, 50.0), (None, 60.0)]
    (standings,) = board_of(*(entry(user, score) for user, score in scores)).standings
    assert [(each.rank, each.result.options.user, each.record, each.too_close) for each in standings.entries] == [
        (1, "ada", "2.json", True),
        (1, "bo", "3.json", True),
        (3, "cy", "0.json", False),
        (4, None, "5.json", False),
        (5, None, "6.json", False),
    ]


def test_noise_buys_no_rank():
    restless = Clock(name="outside", error_us=50.0)
    results = [
        entry("erratic", 1000.0, error=900),
        entry("steady", 110.0),
        entry("noisy", 120.0, None, 50, clock=restless),
    ]
    entries = board_of(*results).standings[0].entries
    assert [(each.user, each.rank, each.too_close) for each in entries] == [
        ("steady", 1, True),
        ("noisy", 2, True),
        ("erratic", 3, False),
    ]


def test_the_same_bytes_are_pooled_under_any_spelling_of_the_name_and_a_copied_record_counts_once():
    draws = [entry(user, score, "same") for user, score in [("ada", 9.0), ("Ada ", 11.0), ("\u0430da", 12.0)]]
    board = board_json(board_of(*draws, draws[0], draws[0], entry("ADA", 13.0), entry("bo", 10.0)))
    assert [(each["score_us"], each["attempts"], each["all_attempts"]) for each in board["boards"][0]["entries"]] == [
        (10.0, 1, 1),
        (11.0, 3, 4),
    ]


def test_clock_versions_are_ranked_apart_and_a_mix_of_cards_is_named():
    one, two = (Host(device="Test GPU", card=card) for card in ("GPU-1", "GPU-2"))
    newer = entry("cy", 5.0, host=one, clock=Clock(name="outside", version=2))
    board = board_of(entry("ada", 10.0, host=one), entry("bo", 20.0, host=two), newer)
    assert [(each.clock_version, each.cards, len(each.entries)) for each in board.standings] == [(1, 2, 2), (2, 1, 1)]
    assert Page(render_page(board)).text.count("2 different cards") == 1


def test_versions_of_the_checks_are_ranked_apart():
    board = board_of(entry("ada", 10.0), entry("bo", 20.0, checks_version=2))
    assert [(each.checks_version, each.entries[0].rank) for each in board.standings] == [(1, 1), (2, 1)]


@pytest.mark.parametrize(
    ("options", "limits", "reason"),
    [
        ({"timeout": 120, "memory_limit": 16384}, Limits(), None),
        ({"timeout": 121}, Limits(), "longer timeout"),
        ({"memory_limit": 16385}, Limits(), "higher memory limit"),
        ({"timeout": 9999}, None, "replaced limits"),
        ({"memory_limit": 1 << 20}, None, "replaced limits"),
    ],
)
def test_limits_above_the_problems_are_not_rankable_in_old_records_either(tmp_path, options, limits, reason):
    result = make_result(options=Options(**options), problem=replace(make_result().problem, limits=limits))
    opened = verify_record(sign_record(result, generate_key(tmp_path / "key")), tmp_path / "key.pub")
    assert opened.rankable is (reason is None)
    assert reason in why_excluded(result) if reason else why_excluded(result) is None


def test_another_version_of_a_problem_or_another_device_is_another_board():
    base = make_result()
    edited, moved = replace(base, problem=replace(base.problem, sha256="cd" * 32)), replace(base, host=Host(device="B"))
    assert [len(standings.entries) for standings in board_of(base, edited, moved).standings] == [1, 1, 1]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"complete": False}, "partial"),
        ({"options": Options(seed="0")}, "fixed seed"),
        ({"options": Options(mode="test")}, "test mode"),
        ({"options": Options(clock="pygpubench")}, "another clock"),
        ({"clock": Clock(name="pygpubench")}, "another clock"),
        ({"clock": None}, "another clock"),
        ({"options": Options(warm_cache=True)}, "L2"),
        ({"options": Options(discard=False)}, "L2"),
        ({"options": Options(precision=0.01)}, "less precision"),
        ({"options": Options(launch_overhead=True)}, "launch overhead"),
        ({"isolation": Isolation(gaps=("network",))}, "weak isolation"),
        ({"verdict": make_refusal().verdict}, "wrong_answer"),
        ({"score_us": None}, "no score"),
        ({"unrankable": ("few seeds",)}, "few seeds"),
        ({"rankable": False}, "not rankable"),
    ],
)
def test_the_facts_exclude_a_record_even_if_it_calls_itself_rankable(changes, reason):
    assert why_excluded(make_result()) is None
    assert reason in why_excluded(replace(make_result(), **changes))


@pytest.mark.parametrize("scores", [[3.4], [3.4, 3.41], [3.4, 900.0], [0.2, 5e7]])
def test_the_page_is_self_contained_and_keeps_names_as_text(scores):
    named = {"submission": SubmissionInfo(name=HOSTILE, sha256="0" * 64), "cases": (make_case(HOSTILE),)}
    results = [make_result(score, user=f"{HOSTILE}{score}", **named) for score in scores]
    page = Page(render_page(board_of(*results, make_refusal(options=Options(user=HOSTILE)))))
    assert {"svg", "circle", "details", "table"} <= page.tags
    assert not page.tags & {"script", "link", "img", "iframe"}
    assert not page.attributes & {"src", "href"}
    assert page.text.count("<script>alert(1)</script>") == 3 * len(scores) + 1
    assert not set(CONTROLS) & set(page.text)


def test_the_command_ranks_what_trusted_keys_signed_and_lists_the_rest(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    one, two, stranger = (generate_key(name) for name in ("one", "two", "stranger"))
    (tmp_path / "records" / "deep").mkdir(parents=True)
    for name, data in {
        "ada.json": sign_record(make_result(20.0), one),
        os.fsdecode(b"deep/caf\xe9.json"): sign_record(make_result(10.0, user=HOSTILE), two),
        "forged.json": sign_record(make_result(1.0, user="eve"), stranger),
        "partial.json": sign_record(make_result(2.0, complete=False), one),
        "cut.json": sign_record(make_result(), one)[:100],
        "notes.txt": b"not a record",
    }.items():
        (tmp_path / "records" / name).write_bytes(data)
    os.mkfifo("records/pipe.json")
    command = ["board", "records", "records/ada.json", "--key", "one.pub", "--key", "two.pub"]

    assert run([*command, "--json", "--html", "board.html"]) == 0
    board = json.loads(capsys.readouterr().out)
    assert [(entry["rank"], entry["user"]) for entry in board["boards"][0]["entries"]] == [(1, HOSTILE), (2, "ada")]
    assert {each["record"]: each["reason"].split(":")[0] for each in board["excluded"]} == {
        "records/cut.json": "not verified",
        "records/forged.json": "not verified",
        "records/partial.json": "partial",
        "records/pipe.json": "unreadable",
    }
    assert "records/forged.json" in Page((tmp_path / "board.html").read_bytes()).text

    assert run(command) == 0
    text = capsys.readouterr().out
    assert "6 records: 2 ranked, 0 pooled or beaten by the same user, 4 excluded." in text
    assert not set(CONTROLS) & set(text)
    assert run([*command, "--html", "records/ada.json"]) == run([*command, "absent"]) == 2


def test_the_page_needs_no_extra(tmp_path):
    (tmp_path / "a.json").write_bytes(sign_record(make_result(), generate_key(tmp_path / "key")))
    script = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["sqlalchemy", "fastapi", "mdit_py_plugins", "math_core", "torch"]))
        from grader.cli.main import run
        sys.exit(run(["board", "a.json", "--key", "key.pub", "--html", "a.html"]))
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=child_env(), check=True)
    assert "ada" in Page((tmp_path / "a.html").read_bytes()).text


@pytest.mark.parametrize("shared_memory", [True, False])
def test_many_records_come_back_checked_and_in_order(tmp_path, monkeypatch, shared_memory):
    monkeypatch.setattr(reading, "BATCH", 2)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1})
    if not shared_memory:
        monkeypatch.setattr(reading, "ProcessPoolExecutor", Mock(side_effect=FileNotFoundError))
    trusted, stranger = generate_key(tmp_path / "trusted"), generate_key(tmp_path / "stranger")
    paths = [tmp_path / f"{number}.json" for number in range(9)]
    for number, path in enumerate(paths):
        path.write_bytes(sign_record(make_result(1.0 + number), stranger if number == 5 else trusted))
    checked = reading.check_records(list(map(str, paths)), load_keyring(tmp_path / "trusted.pub"))
    first, helpers = next(checked), len(multiprocessing.active_children())
    scores = [each.result.score_us if isinstance(each, Verified) else None for each in (first, *checked)]
    assert scores == [1, 2, 3, 4, 5, None, 7, 8, 9]
    assert (helpers, multiprocessing.active_children()) == (2 * shared_memory, [])
