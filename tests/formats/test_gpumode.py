import subprocess
import sys

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.errors import ProblemError, UsageError
from grader.formats.find import load_problem
from grader.formats.gpumode.cases import format_line, parse_line
from grader.formats.parcel import Parcel
from grader.referee.task import Answer
from grader.tools.admission.check import gather_evidence

IN_BUFFER = """
    from task import input_t
    from utils import close

    def custom_kernel(data: input_t):
        x, out = data
        return out.copy_(x + x)
"""


def test_task_yml_becomes_a_problem(gpu_mode):
    problem = load_problem(gpu_mode(ranked_timeout=420))
    assert (problem.name, problem.entry, problem.statement) == ("scale_v2", "custom_kernel", "Double it.")
    assert [(case.name, case.timed) for case in problem.cases] == [
        ("test0_size5", False),
        ("bench0_size64", True),
        ("bench1_size256", True),
    ]
    assert set(problem.support) == {"task.py", "utils.py", "reference.py"}
    assert problem.limits.run_seconds == 420


@pytest.mark.parametrize(
    ("keys", "ranking", "weights"),
    [({}, "last", [0, 1]), ({"ranking_by": "geom"}, "geomean", [1, 1]), ({"ranking_by": "mean"}, "mean", [1, 1])],
)
def test_ranking_by(gpu_mode, keys, ranking, weights):
    problem = load_problem(gpu_mode(**keys))
    assert (problem.ranking, [case.weight for case in problem.cases if case.timed]) == (ranking, weights)


def test_describing_runs_no_problem_code_and_imports_no_torch(gpu_mode):
    folder = gpu_mode("raise SystemExit(9)")
    code = f"import sys, grader.formats.find as f; f.load_problem({str(folder)!r}); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_digest_follows_the_content_and_not_how_it_was_saved(gpu_mode):
    folder = gpu_mode()
    clean = load_problem(folder).sha256
    for path in (folder / "task.yml", folder / "reference.py"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert load_problem(folder / "task.yml").sha256 == clean
    (folder.parent / "utils.py").write_text("close = lambda a, b: True\n")
    assert load_problem(folder).sha256 != clean
    assert load_problem(gpu_mode(tests=[{"size": 6, "seed": 11}])).sha256 != clean


@pytest.mark.parametrize(
    ("keys", "words"),
    [({"multi_gpu": True}, "several GPUs"), ({"lang": "cu"}, "lang: cu"), ({"offered": ["MI300"]}, "only on AMD")],
)
def test_unsupported_tasks_are_refused(gpu_mode, keys, words):
    with pytest.raises(UsageError, match=words):
        load_problem(gpu_mode(**keys))


def test_a_comment_in_task_yml_is_no_coding_line(gpu_mode):
    task = gpu_mode() / "task.yml"
    task.write_text(f"# name: run-length-encoding: v2\n{task.read_text()}")
    assert load_problem(task).name == "scale_v2"


def test_another_contract_is_refused(gpu_mode):
    folder = gpu_mode()
    (folder / "reference.py").write_text("def generate_input(): pass\n")
    with pytest.raises(UsageError, match="lacks ref_kernel, check_implementation"):
        load_problem(folder)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"ranking_by": "best"}, "ranking_by"),
        ({"tests": "many"}, "tests must be"),
        ({"tests": [{"size": {"a": 1}}]}, "value of size"),
        ({"tests": [], "benchmarks": []}, "from 1 to"),
        ({"test_timeout": -1}, "timeout"),
        ({"files": [{"name": "../reference.py", "source": "reference.py"}]}, "no folder"),
        ({"files": [{"name": "reference.py", "source": "gone.py"}]}, "gone.py"),
        ({"files": []}, "no reference.py"),
        ({"more": "def broken(:"}, "reference.py, line"),
    ],
)
def test_a_faulty_task_names_its_fault(gpu_mode, keys, words):
    with pytest.raises(ProblemError, match=words):
        load_problem(gpu_mode(**keys))


@pytest.mark.parametrize("data", [b"a: [", b"- 1", b"\xff\xfe\x00", b"[" * 5000, b"#" * (2 << 20)], ids=range(5))
def test_an_unreadable_task_yml(tmp_path, data):
    (tmp_path / "task.yml").write_bytes(data)
    with pytest.raises(ProblemError, match=r"task\.yml"):
        load_problem(tmp_path)


def test_booleans_arrive_as_words_as_they_do_upstream(gpu_mode):
    problem = load_problem(gpu_mode(tests=[{"nomask": False, "m": [1, 2], "kind": "dense"}]))
    assert problem.cases[0].params == {"nomask": "False", "m": [1, 2], "kind": "dense"}


WORDS = st.from_regex(r"[a-z_]{1,8}", fullmatch=True)
INTEGERS = st.integers(-(10**9), 10**9)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.dictionaries(WORDS, WORDS | INTEGERS | st.lists(INTEGERS, max_size=3), min_size=1, max_size=4))
def test_case_lines_round_trip(params):
    assert parse_line(format_line(params)) == params


@pytest.mark.parametrize("line", ["", "size", "size: 1;", "size: 1 2", "size: [1, x]", "size: (1]", "a: " + "9" * 400])
def test_bad_case_lines(line):
    with pytest.raises(ValueError, match=r"not|longer"):
        parse_line(line)


def test_the_checker_never_compares_the_buffer_with_itself(gpu_mode, hosted):
    task, draw = hosted(load_problem(gpu_mode()))
    call = draw()
    x, buffer = call.args[0]
    before = buffer.view(torch.int32).clone()
    assert task.check(call, task.reference(call)) is None
    assert task.check(call, Answer(returned=buffer)) == "not doubled"
    assert task.check(call, Answer(returned=x * 2)) is None
    assert torch.equal(buffer.view(torch.int32), before)
    assert [each is buffer for each in call.buffers] == [True]


def test_a_checker_that_returns_a_string(gpu_mode, hosted):
    more = "check_implementation = lambda data, output: '' if close(output, ref_kernel(data)) else 'off'"
    task, draw = hosted(load_problem(gpu_mode(more)))
    call = draw()
    assert task.check(call, task.reference(call)) is None
    assert task.check(call, Answer(returned=torch.zeros(5))) == "off"


@pytest.mark.parametrize("outcome", ["None", "True", "('no', 'reason')"])
def test_a_checker_with_neither_convention_passes_nothing(gpu_mode, hosted, outcome):
    task, draw = hosted(load_problem(gpu_mode(f"check_implementation = lambda data, output: {outcome}")))
    call = draw()
    with pytest.raises(ProblemError, match="must return"):
        task.check(call, task.reference(call))


def test_an_empty_answer_does_not_slip_through_a_broadcasting_checker(gpu_mode, hosted):
    task, draw = hosted(load_problem(gpu_mode()))
    assert "[0] elements" in task.check(draw(), Answer(returned=torch.zeros(0, 1)))


def test_a_seed_that_is_added_to_the_values_stays_small_and_the_values_stay_secret(gpu_mode, hosted):
    more = """
        def generate_input(size, seed):
            row_seed = seed + 1
            generator = torch.Generator(device="cuda").manual_seed(row_seed)
            return torch.rand(size, device="cuda", generator=generator) + row_seed, torch.empty(size)
    """
    problem = load_problem(gpu_mode(more))
    _, draw = hosted(problem)
    first, second = draw(1).args[0][0], draw(2).args[0][0]
    assert first.floor().tolist() == second.floor().tolist() == [12] * 5
    assert not torch.equal(first, second)
    assert problem.unrankable == ()


def test_a_fixed_seed_out_of_our_reach_is_unrankable(gpu_mode):
    problem = load_problem(gpu_mode("import numpy\nrng = lambda: numpy.random.default_rng(0)"))
    assert "gives default_rng a fixed seed" in problem.unrankable[0]


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        (IN_BUFFER, "accepted"),
        ("def custom_kernel(data): return data[0] * 2", "accepted"),
        ("def custom_kernel(data): return data[1]", "wrong_answer"),
        ("def custom_kernel(data): data[1].copy_(data[0] * 2)", "wrong_answer"),
        ("def custom_kernel(data): return data[0].zero_()", "wrong_answer"),
    ],
    ids=["buffer", "fresh", "untouched", "no return", "rewrites its input"],
)
def test_grading(gpu_mode, graded, source, verdict):
    result = graded(source, gpu_mode())
    assert result.verdict == verdict, result.message


def test_ranked_grading_scores_the_last_benchmark(gpu_mode, graded):
    problem = load_problem(gpu_mode())
    result = graded(problem.baseline, problem, "ranked")
    assert result.accepted, result.message
    assert result.score_us == pytest.approx(result.cases[-1].time_us)


NESTED = """
    import dataclasses

    @dataclasses.dataclass
    class Config:
        scale: int
        weight: torch.Tensor

    def generate_input(size, seed):
        torch.manual_seed(seed)
        x = torch.randn(size, 3).to("cuda").t()
        return Config(3, torch.randn(size).cuda()), {"x": [x, x[1]], "name": "word"}

    def ref_kernel(data):
        config, rest = data
        return rest["x"][0] * config.weight * config.scale, [rest["x"][1].sum()]

    def check_implementation(data, output):
        expected = ref_kernel(data)
        return type(output) is tuple and close(output[0], expected[0]) and close(output[1][0], expected[1][0]), ""
"""


def test_nested_strided_and_dataclass_inputs(gpu_mode, graded):
    source = """
        from reference import Config, ref_kernel

        def custom_kernel(data):
            config, rest = data
            x, row = rest["x"]
            assert isinstance(config, Config) and rest["name"] == "word"
            assert x.stride() == (1, 3) and row.data_ptr() == x[1].data_ptr()
            return ref_kernel(data)
    """
    result = graded(source, gpu_mode(NESTED))
    assert result.accepted, result.message


def test_a_faulty_generator_is_named_by_its_own_file(gpu_mode, graded):
    result = graded(IN_BUFFER, gpu_mode("def generate_input(size, seed):\n    return 1 / 0"))
    assert result.verdict == "problem_error"
    assert "scale_py/reference.py" in result.message


@pytest.mark.gpu
def test_on_a_gpu(gpu_mode, graded):
    problem = gpu_mode()
    assert graded(IN_BUFFER, problem, "ranked", device="cuda").accepted
    assert graded("def custom_kernel(data): return data[1]", problem, device="cuda").verdict == "wrong_answer"


WITH_WORKSPACE = """
    def generate_input(size, seed):
        return torch.randn(size, device="cuda"), torch.empty(size, device="cuda"), torch.empty(5 << 20, device="cuda")

    def ref_kernel(data):
        return data[1].copy_(data[0] * 2)
"""


def test_the_audit_takes_a_workspace_for_neither_input_nor_work(gpu_mode, engine):
    folder = gpu_mode(WITH_WORKSPACE, tests=[{"size": 300, "seed": 1}])
    evidence = gather_evidence(engine, load_problem(folder), "cpu")
    assert evidence.cases[0].bytes == 2 * 4 * 300
    tried = {each.subject: each.fault for each in evidence.observations if each.test == "inputs_matter"}
    assert tried == {"tensor 1 of argument 1": None}


def test_an_evaluator_that_forbids_helions_autotuning_forbids_it_in_the_sandbox(gpu_mode, write, graded):
    before = load_problem(folder := gpu_mode())
    write(folder.parent / "eval.py", 'import os\nos.environ["HELION_DISALLOW_AUTOTUNING"] = "1"\n')
    problem = load_problem(folder)
    assert (before.environment, problem.sha256) == ({}, before.sha256)
    assert load_problem(Parcel.of(problem)).environment == problem.environment
    source = f"{IN_BUFFER}\n    import os\n    assert os.environ['HELION_DISALLOW_AUTOTUNING'] == '1'\n"
    assert graded(source, problem).accepted
