"""What anyone gets of a problem and of a score, and what they must not."""

import base64
import html
import io
import json
import re
import shlex
import shutil
import zipfile
from pathlib import Path

import pytest

from grader.clerk.problem_files import problem_files
from grader.contest.rules import versions
from grader.contest.store.folder import ContestFolder
from grader.contest.web.prose import prose
from grader.core.result import CaseResult, Verdict
from grader.formats.choose import choose
from grader.records.keys import generate_key
from grader.records.record import verify_record

FOREIGN = Path(__file__).parents[1] / "released/0.1.0/foreign"
TENSARA = """
import torch
from problem import Problem

class double(Problem):
    parameters = [
        {"name": "x", "type": "float", "pointer": True, "const": True},
        {"name": "y", "type": "float", "pointer": True},
    ]

    def __init__(self):
        super().__init__(name="double")

    def reference_solution(self, x):
        return x + x

    def generate_test_cases(self):
        return [{"name": f"N={n}", "n": n, "create_inputs": lambda n=n: (torch.randn(n),)} for n in (64, 4099)]

    def verify_result(self, expected, actual):
        return torch.allclose(actual, expected, rtol=2e-4, atol=5e-3), {}
"""
DEFINITION = {
    "name": "twice",
    "op_type": "scale",
    "axes": {"n": {"type": "var"}},
    "inputs": {"x": {"shape": ["n"], "dtype": "float32"}},
    "outputs": {"y": {"shape": ["n"], "dtype": "float32"}},
    "reference": "def run(x):\n    return x + x\n",
}
WORKLOAD = {
    "uuid": "a",
    "axes": {"n": 77},
    "inputs": {"x": {"type": "safetensors", "path": "blob/x", "tensor_key": "x"}},
}
IMPORTED = {
    "double/def.py": TENSARA,
    "double/problem.md": r"Compute $y[\,i\,] = 2x_i$.",
    "double/torch.py": "a solution",
    "sol/definition.json": json.dumps(DEFINITION),
    "sol/workload.jsonl": json.dumps(WORKLOAD),
    "sol/blob/x": "numbers",
    "sol/solution.json": "a solution",
    "set/definitions/scale/twice.json": json.dumps(DEFINITION),
    "set/workloads/twice.jsonl": json.dumps({"definition": "twice", "workload": WORKLOAD}),
    "set/blob/x": "numbers",
    "set/solutions/twice.json": "a solution",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def take_home(hall, name, folder, monkeypatch):
    """The problem as the page's own command finds it in the download, and all the download's text."""
    visitor = hall.visitor().http
    with zipfile.ZipFile(io.BytesIO(visitor.get(f"/problems/{name}/download").content)) as archive:
        archive.extractall(folder)
        texts = {path: archive.read(path).decode() for path in archive.namelist()}
    monkeypatch.chdir(folder)
    flags = shlex.split(html.unescape(re.search("grade FILE (.*?)<", visitor.get(f"/problems/{name}").text)[1]))
    return choose(flags[1], "", tuple(flags[3::2]), None), texts


@pytest.mark.parametrize(
    ("path", "case_args", "shown"),
    [
        ("double", [], ["N=4099", "rtol=2e-4, atol=5e-3", "return x + x", "<math"]),
        ("sol", [], ["n=77", "99% of the elements", "return x + x"]),
        ("set/definitions/scale/twice.json", ["atol=0.5"], ["n=77", "100% of the elements", "0.5"]),
        ("gpu_mode", [], ["2 cases", "check_implementation", "def ref_kernel"]),
        ("kernelbench.py", ["precision=fp16"], ["In fp16", "0.01 + 0.01", "class Model"]),
        ("hf_kernels/benchmarks/benchmark.py", [], ["1 case", "0.01 + 1e-05", "class "]),
        ("pygpubench_double.py", ["size=8"], ["size=8", "generate_test_case"]),
    ],
)
def test_an_imported_problem_is_explained_copied_and_handed_out(hall, tmp_path, monkeypatch, path, case_args, shown):
    shutil.copytree(FOREIGN, shelf := tmp_path / "shelf")
    write(shelf, IMPORTED)
    hall.configure(problems=f'[{{ path = "../shelf/{path}", name = "p", case_args = {case_args} }}]')
    original = hall.contest.listed("p").problem
    versions.open_anyway(hall.contest, "the test", "p", "to save time")
    page = hall.visitor().http.get("/problems/p").text
    assert [words for words in shown if words not in page] == []

    problem, texts = take_home(hall, "p", tmp_path / "home", monkeypatch)
    assert (problem.sha256, "a solution" in texts.values()) == (original.sha256, False)
    hall.user("ada").enter(1, "p")
    hall.grade()
    worker = ContestFolder(hall.folder)
    assert original.path in problem_files(worker.problem_for(hall.graded[0]), [], [])
    shutil.rmtree(shelf)
    copy = worker.problem_for(hall.graded[0])
    assert (copy.sha256, copy.name, copy.statement) == (original.sha256, original.name, original.statement)


def test_a_download_has_no_hidden_case_and_no_solution(hall, tmp_path, monkeypatch):
    folder = hall.folder / "problems/axpy"
    plain, _ = take_home(hall, "axpy", tmp_path / "plain", monkeypatch)
    assert plain.sha256 == hall.contest.listed("axpy").problem.sha256

    spec, code = ((folder / name).read_text() for name in ("problem.toml", "problem.py"))
    hidden = (
        '2097152 }, timed = false },\n{ name = "secret", params = { file = "data/b.pt" }, hidden = true }, # secret'
    )
    spec = re.sub(r"(?m)^c_entry = .*\n", "", spec)
    spec += '[outputs.more]\nmatch = "value"\ndelivery = "returned"\ndtype = { odd = "float16", secret = "float32" }\n'
    files = {"problem.toml": spec.replace("2097152 } },", hidden), "lib/tools.py": 'TABLE = "data/a.pt"'}
    files |= {"problem.py": f'{code}\n"""Unlike fast.cu."""\nfrom lib import tools\n', "data/a.pt": "public"}
    write(folder, files | dict.fromkeys(["data/b.pt", "fast.cu", "solution.py", "notes.md"], "secret"))
    hall.contest.reload()
    assert take_home(hall, "axpy", tmp_path / "edited", monkeypatch)[0].sha256 == plain.sha256
    versions.open_anyway(hall.contest, "the test", "axpy", "to save time")
    problem, texts = take_home(hall, "axpy", tmp_path / "home", monkeypatch)
    names = ["data/a.pt", "lib/tools.py", "problem.py", "problem.toml", "statement.md", "template.py"]
    assert (sorted(texts), "secret" in str(texts)) == ([f"axpy/{name}" for name in names], False)
    assert [case.name for case in problem.cases] == ["odd", "ranked"]

    for settings, status in [
        ("downloads = false", 403),
        ("public = false", 401),
        ("opens = 2999-01-01T00:00:00Z", 403),
    ]:
        hall.configure(settings)
        assert hall.visitor().http.get("/problems/axpy/download").status_code == status


def test_a_failure_is_replayed_on_the_download_as_its_page_says(hall, grade, tmp_path, monkeypatch):
    wrong = hall.folder / "problems/axpy/submissions/wrong_answer/forgets_a.py"
    first = json.loads(grade(wrong, "--problem", wrong.parents[2], "--device", "cpu", "--json")[1])
    ada = hall.user("ada").sign_in()
    ada.enter("wrong_answer")
    hall.grade(replay_seed=first["replay_seed"])
    take_home(hall, "axpy", tmp_path / "home", monkeypatch)
    flags = re.search("grade FILE (.*?)<", ada.http.get("/entries/1").text)[1].split()
    again = json.loads(grade(wrong, *flags, "--device", "cpu", "--json")[1])
    assert (again["verdict"], again["message"]) == ("wrong_answer", first["message"])


@pytest.mark.parametrize("formula", [r"A[\,i + j\,]", r"a_1 * b_2 * \{c\}", r"\begin{cases} x & x<0 \\ 0 \end{cases}"])
@pytest.mark.parametrize("around", ["${}$", "- so $ {} $.", "$$\n{}\n$$", "Text\n$$\n{}\n$$\nmore"])
def test_a_formula_keeps_every_character(formula, around):
    rendered = prose(around.format(formula))
    assert html.unescape(re.search("<annotation[^>]*>(.*)</annotation>", rendered)[1]) == formula
    assert (" style=" in rendered, "$" in rendered) == (False, False)


def test_what_is_no_formula_stays_text():
    assert prose(r"`$x$`, $5 and $10") == "<p><code>$x$</code>, $5 and $10</p>\n"
    assert r"<code>\href{javascript:1}{&lt;b&gt;}</code>" in prose(r"$\href{javascript:1}{<b>}$")
    assert "<math" not in prose(f"${'x^{' * 5000}x{'}' * 5000}$")


def signed(record):
    return base64.b64decode(json.loads(record)["payload"])


def test_whoever_sees_a_board_can_check_its_scores_and_reads_nothing_that_was_printed(hall, organise, tmp_path):
    key = generate_key(hall.folder / "worker.pem")
    hall.configure(settings := 'worker_keys = ["worker.pem.pub"]')
    ada, visitor = hall.user("ada"), hall.visitor().http
    ada.enter(5), ada.enter(5), ada.enter(9)
    case = CaseResult(name="odd", verdict=Verdict.ACCEPTED, message="my source", notes=("my source",))
    hall.grade(key, log="my source", message="my source", notes=("my source",), cases=(case,))
    (row,) = visitor.get("/api/v1/boards/axpy").json()["entries"]
    links = set(re.findall('"(/problems/axpy/records/.*?)"', visitor.get("/problems/axpy").text))
    organise("export", out := tmp_path / "out")
    exported = re.findall('href="(records/.*?)"', (out / "problem-axpy.html").read_text())
    (tmp_path / "key.pub").write_bytes(visitor.get("/key.pub").content)
    records = [
        *(visitor.get(path).content for path in (row["record"], *links)),
        *((out / p).read_bytes() for p in exported),
    ]
    results = [verify_record(record, tmp_path / "key.pub") for record in records]
    assert (len(links), {(each.score_us, each.options.user, each.rankable) for each in results}) == (
        2,
        {(5, "ada", True)},
    )
    assert not [each for each in (*records, *map(Path.read_bytes, out.rglob("*.json"))) if b"my source" in signed(each)]
    assert b"my source" in signed(ada.get("entries/1/record").content)

    organise("freeze")
    ada.enter(1)
    hall.grade()
    assert [visitor.get(f"/api/v1/boards/axpy/records/{number}").status_code for number in (3, 4)] == [404, 404]
    hall.configure(f"{settings}\npublic = false")
    assert [each.get(row["record"]).status_code for each in (visitor, hall.user("bob").http)] == [401, 200]
