"""Makes a `Problem` from a task.yml, or from the files that kernelbot has staged."""

import contextlib
import dataclasses
import difflib
import os
from pathlib import Path
from typing import Any

from grader.core.problem import Case, Limits, Problem, Ranking
from grader.core.values import has_type
from grader.errors import ProblemError, UsageError
from grader.formats import randomness, sources
from grader.formats.gpumode import cases as case_lines
from grader.formats.gpumode import checkout
from grader.formats.gpumode.bounded_yaml import read_yaml
from grader.formats.sources import Candidate, ProblemFile

FORMAT = "gpu-mode"
_RANKINGS: dict[str, Ranking] = {"last": "last", "mean": "mean", "geom": "geomean"}
_CONTRACT = ("generate_input", "ref_kernel", "check_implementation")
_KEYS = (
    *("files", "config", "lang", "tests", "benchmarks", "ranking_by", "description", "templates", "gpus", "multi_gpu"),
    *("test_timeout", "benchmark_timeout", "ranked_timeout"),
)
_NO_AUTOTUNING = "HELION_DISALLOW_AUTOTUNING"
_DEFAULT_SECONDS = 180
_STAGED_SECONDS = 3600  # kernelbot enforces the task's own time-outs.


def recognises(candidate: Candidate) -> bool:
    return os.path.exists(_folder(candidate) / "task.yml")


def _folder(candidate: Candidate) -> Path:
    path = candidate.path.resolve()
    return path.parent if path.name == "task.yml" else path


def describe(candidate: Candidate) -> Problem:
    folder = _folder(candidate)
    file = folder / "task.yml"
    task = _read_task(file)
    listed = checkout.listings_of(folder)
    name = listed[0].name if listed else folder.name
    _refuse_unsupported(name, task, [gpu for listing in listed for gpu in listing.gpus])
    try:
        _refuse_misspelt_keys(task)
        ranking = _RANKINGS.get(_field(task, "ranking_by", str, "last"))
        if ranking is None:
            raise ValueError(f"ranking_by must be one of {', '.join(_RANKINGS)}")
        cases = case_lines.make_cases(_lines(task, "tests"), _lines(task, "benchmarks"), ranking)
        seconds = [_field(task, f"{mode}_timeout", int, _DEFAULT_SECONDS) for mode in ("test", "benchmark", "ranked")]
        if not all(0 < each < 1 << 20 for each in seconds):
            raise ValueError("a timeout must be a positive number of seconds")
        problem = _assemble(name, folder, _files(task, folder), cases, ranking, max(seconds))
        statement = _field(task, "description", str, "")
        environment = {_NO_AUTOTUNING: "1"} if _evaluators_against_autotuning(task, folder) else {}
        template = _template(task, folder)
        return dataclasses.replace(problem, statement=statement, template=template, environment=environment)
    except ValueError as error:
        raise ProblemError(f"{file}: {error}.") from None


def _read_task(file: Path) -> dict[str, Any]:
    if not isinstance(task := read_yaml(file), dict):
        raise ProblemError(f"{file} must hold a mapping of keys to values.")
    return task


def all_files(folder: Path) -> list[Path]:
    """Those that `describe` reads, whether or not they exist."""
    task = _read_task(folder / "task.yml")
    named = [_template_file(task, folder), *_paths(task, folder).values()]
    return [folder / "task.yml", *named, *_evaluators_against_autotuning(task, folder)]


def _evaluators_against_autotuning(task: dict[str, Any], folder: Path) -> list[Path]:
    """The Helion tasks state that rule only in their evaluator, which is never run here."""
    entries = (each for each in _field(task, "files", list, []) if each["name"] == _evaluator(task))
    paths = (folder / each["source"] for each in entries)
    with contextlib.suppress(ProblemError):  # A task needs no evaluator.
        return [path for path in paths if _NO_AUTOTUNING in sources.read_text(path)]
    return []


def _evaluator(task: dict[str, Any]) -> str:
    name: str = _field(_field(task, "config", dict, {}), "main", str, "eval.py")
    return name


def describe_staged(folder: Path, cases: tuple[Case, ...]) -> Problem:
    """The problem whose files lie flat in `folder`, with no task.yml."""
    names = ["reference.py", *(name for name in ("task.py", "utils.py") if (folder / name).exists())]
    files = sources.with_neighbours({name: sources.read(folder / name) for name in names}, folder)
    return _assemble("popcorn", folder, files, cases, "geomean", _STAGED_SECONDS)


def _refuse_misspelt_keys(task: dict[Any, Any]) -> None:
    """kernelbot has keys that mean nothing to us, so only one that is nearly the name of an absent key is refused."""
    absent = [key for key in _KEYS if key not in task]
    for key in (str(key)[:40] for key in task if key not in _KEYS):
        if close := difflib.get_close_matches(key.lower(), absent, n=1, cutoff=0.8):
            raise ValueError(f"the key {key!r} is unknown, and {close[0]!r} is missing. Correct its spelling")


def _refuse_unsupported(name: str, task: dict[str, Any], listed_gpus: list[str]) -> None:
    gpus = [*listed_gpus, *checkout.gpu_names(task.get("gpus"))]
    if task.get("multi_gpu"):
        raise UsageError(f"{name} needs several GPUs. The grader runs a submission on one.")
    if task.get("lang") == "cu":
        raise UsageError(f"{name} has 'lang: cu'. The grader takes only Python tasks, which may compile CUDA inline.")
    if gpus and all(gpu.upper().startswith("MI") for gpu in gpus):
        raise UsageError(f"{name} is offered only on AMD GPUs ({gpus[0]}). The grader supports only NVIDIA's.")


def _field(mapping: dict[str, Any], key: str, kind: type, default: Any) -> Any:
    value = default if mapping.get(key) is None else mapping[key]
    if not has_type(value, kind):
        raise ValueError(f"{key} must be of type {kind.__name__}, not {type(value).__name__}")
    return value


def _lines(task: dict[str, Any], key: str) -> list[str]:
    entries = _field(task, key, list, [])
    if len(entries) > case_lines.MAX_CASES or not all(isinstance(entry, dict) for entry in entries):
        raise ValueError(f"{key} must list at most {case_lines.MAX_CASES} mappings of arguments")
    return [case_lines.format_line(entry) for entry in entries]


def _files(task: dict[str, Any], folder: Path) -> dict[str, ProblemFile]:
    return {name: sources.read(path.resolve()) for name, path in _paths(task, folder).items()}


def _paths(task: dict[str, Any], folder: Path) -> dict[str, Path]:
    """All that kernelbot would stage, but the submission and the evaluator."""
    entries = _field(task, "files", list, [])
    if len(entries) > sources.MAX_FILES:
        raise ValueError(f"files has more than {sources.MAX_FILES} entries")
    files = {}
    for entry in entries:
        match entry:
            case {"name": str(name), "source": str(source)} if name == Path(name).name and name.strip("."):
                if source != "@SUBMISSION@" and name != _evaluator(task):
                    files[name] = folder / source
            case _:
                raise ValueError("each entry of files needs a source, and a name with no folder in it")
    if "reference.py" not in files:
        raise ValueError("files has no reference.py")
    return files


def _template_file(task: dict[str, Any], folder: Path) -> Path:
    name: str = _field(_field(task, "templates", dict, {}), "Python", str, "submission.py")
    return folder / name


def _template(task: dict[str, Any], folder: Path) -> str:
    template = _template_file(task, folder)
    return sources.read_text(template) if template.is_file() else ""


def _assemble(
    name: str, folder: Path, files: dict[str, ProblemFile], cases: tuple[Case, ...], ranking: Ranking, seconds: int
) -> Problem:
    defined = files["reference.py"].names()
    if (missing := [each for each in _CONTRACT if each not in defined]) and "*" not in defined:
        raise UsageError(
            f"{name} does not follow the custom_kernel contract: its reference.py lacks {', '.join(missing)}."
        )
    keeps_seed = randomness.seed_is_a_value(files["reference.py"])
    return Problem(
        name=name,
        format=FORMAT,
        path=str(folder),
        sha256=sources.digest(files, [[(case.params, case.timed) for case in cases], ranking, seconds]),
        task="grader.formats.gpumode.referee.task:GpuModeTask",
        settings={"origins": sources.origins(files), "keeps_seed": keeps_seed},
        entry="custom_kernel",
        signature="def custom_kernel(data)",
        cases=cases,
        limits=Limits(build_seconds=float(seconds), run_seconds=float(seconds), problem_seconds=float(seconds)),
        ranking=ranking,
        support=sources.texts(files),
        baseline="from reference import ref_kernel as custom_kernel\n",
        unrankable=randomness.few_seeds(files.values(), keeps_seed=keeps_seed),
    )
