"""Reads and runs the ninja file that torch or tvm-ffi wrote for an extension."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from grader.core.building import CPU
from grader.player.building.dependencies import prerequisites
from grader.player.building.diagnostics import MOST_ERRORS, first_errors, note_findings
from grader.player.building.light_headers import Shortcut, lacks_definitions, shortcuts
from grader.player.building.scratch import STAND_INS
from grader.player.building.unknown_names import Preprocessed, unknown_names
from grader.player.source import Source

_FLAGS_OF_RULE = {"compile": "cflags", "cuda_compile": "cuda_cflags"}
_STEP = r"(?m)^build (?:\$ |\S)+: "
_SETTING = re.compile(r"(?m)^(?:cxx|cc|nvcc|\w*flags|  cubin) = .*$")
_LINKED = "grader.linked"
_LIST_READS = " -MD -MF $out.d "


class NoTarget(Exception):
    """The script only compiles objects, as for setuptools."""


def target_of(script: str) -> str:
    if found := re.search(r"(?m)^default (.+)$", script):
        return found[1]
    raise NoTarget


def sources_of(script: str, rule: str = r"\w*compile\w*") -> list[Path]:
    return [Path(_unescaped(path)) for path in re.findall(rf"{_STEP}{rule} (.+)$", script)]


def outputs_of(script: str) -> list[str]:
    return [_unescaped(step.removeprefix("build ").removesuffix(": ")) for step in re.findall(_STEP, script)]


def settings_of(script: str) -> list[str]:
    """The compilers, their flags, and the objects and cubins that tvm-ffi is given to link."""
    linked = (word for inputs in re.findall(rf"{_STEP}(?!\w*compile)(.+)$", script) for word in inputs.split())
    return [*_SETTING.findall(script), *filter(os.path.isabs, linked)]


def files_read(folder: Path, outputs: list[str]) -> set[Path]:
    """By the last run's compilers and linker, besides the sources and what was made from them."""
    names = {name for output in outputs for name in prerequisites(folder / f"{output}.d")[1:]}
    if (trace := folder / _LINKED).exists():  # some linkers add an archive's member, in brackets
        names |= {line.partition("(")[0] for line in os.fsdecode(trace.read_bytes()).splitlines()}
    return {folder / name for name in names - {*outputs, ""}}


def _unescaped(path: str) -> str:
    return path.replace("$ ", " ").replace("$:", ":")


def run_ninja(folder: Path, source: Source) -> str | None:
    """Returns the compiler's first errors, or None if it built. Errors are always those of the build as written."""
    script = _reporting_reads((folder / "build.ninja").read_text(encoding="utf-8"))
    # Ninja goes by files' times, and would keep an object though a new header hides one that it was made from.
    for name in (".ninja_log", _LINKED, *(f"{output}{end}" for output in outputs_of(script) for end in ("", ".d"))):
        (folder / name).unlink(missing_ok=True)
    if source.plan.arch != CPU:  # with no GPU in sight, nvcc would take its oldest architecture for "native"
        script = re.sub(r"(?<= )(-arch|--gpu-architecture)[= ]native\b", f"-arch={source.plan.arch}", script)
    # With a wrong `-std`, g++ would report errors in torch's headers for minutes. nvcc and clang stop by themselves.
    if not re.search(r"(?m)^cxx = .*clang", script):
        script = _with_flags(script, {"compile": f"-fmax-errors={MOST_ERRORS + 1}"})
    with tempfile.TemporaryDirectory(prefix=STAND_INS, dir=folder) as stand_ins:
        place = Path(Path(stand_ins).name)
        offered = {rule: shortcuts(sources_of(script, rule), folder, place / rule) for rule in _FLAGS_OF_RULE}
        return _lightest_that_holds(folder, source, script, offered)


def _reporting_reads(script: str) -> str:
    """Has each compiler list all its headers, and the linker its files. With `deps`, ninja would delete the lists."""
    script = re.sub(r"(?m)^  deps = gcc\n", "", script).replace(" -MMD -MF $out.d ", _LIST_READS)
    script = re.sub(r"(?m)^(  command = \$nvcc )(?!.*\$out\.d)(?=.* -c )", r"\1-MD -MF $out.d ", script)
    return script.replace("$in $ldflags -o $out\n", f"$in $ldflags -o $out -Wl,--trace > {_LINKED}\n")


def _lightest_that_holds(folder: Path, source: Source, script: str, offered: dict[str, list[Shortcut]]) -> str | None:
    """After a failure only a rule's last shortcut is still tried, since those between would mostly fail alike."""
    while True:
        taken = {rule: each[0] for rule, each in offered.items() if each}
        light = _with_flags(script, {rule: shortcut.flags for rule, shortcut in taken.items()})
        built, output = _run(folder, light)
        if built and not (taken and lacks_definitions(folder / target_of(script))):
            if not (changed := [rule for rule, shortcut in taken.items() if shortcut.changed_gpu_code]):
                note_findings(output, folder, source)
                return None
            offered |= {rule: offered[rule][1:] for rule in changed}
            continue
        doubtful = set(taken) if built else _failed_rules(output) & set(taken)
        if not built and (not doubtful or _fails_as_written_too(folder, light, script, output)):
            return first_errors(output, folder, source) or "The compiler failed."
        offered |= {rule: offered[rule][1:][-1:] for rule in doubtful}


def _fails_as_written_too(folder: Path, light: str, script: str, output: str) -> bool:
    """False if that cannot be seen without compiling. nvcc shows only the GPU's view, so the host's must be alike."""
    names, objects = unknown_names(output), _failed_targets(output)
    if not names or any(b"__CUDA_ARCH__" in path.read_bytes() for path in sources_of(script)):
        return False
    ours, whole = (_preprocessed(folder, each, objects) for each in (light, script))
    return bool(ours and whole) and all(each.also_lacks(names, other) for each, other in zip(whole, ours, strict=True))


def _preprocessed(folder: Path, script: str, objects: list[str]) -> list[Preprocessed]:
    """They take the objects' places, which ninja makes anew when the command is another."""
    script, count = re.subn(r"(?m)^(  command = .*) -c \$in ", r"\1 -E $in ", script.replace(_LIST_READS, " "))
    done = count and objects and _run(folder, script, *objects)[0]
    return [Preprocessed.read(folder / name) for name in objects] if done else []


def _with_flags(script: str, flags_of_rules: dict[str, str]) -> str:
    for rule, flags in flags_of_rules.items():
        script = re.sub(rf"(?m)^({_FLAGS_OF_RULE[rule]} = )", rf"\1{flags} ", script)
    return script


def _failed_targets(output: str) -> list[str]:
    return re.findall(r"(?m)^FAILED: (?:\[code=\d+\] )?(.*?) *$", output)


def _failed_rules(output: str) -> set[str]:
    """If linking failed, either could be the cause."""
    targets = _failed_targets(output)
    if not targets or not all(target.endswith(".o") for target in targets):
        return set(_FLAGS_OF_RULE)
    return {"cuda_compile" if target.endswith(".cuda.o") else "compile" for target in targets}


def _run(folder: Path, script: str, *targets: str) -> tuple[bool, str]:
    (folder / "grader.ninja").write_text(script, encoding="utf-8")
    jobs = ["-j", os.environ["MAX_JOBS"]] if os.environ.get("MAX_JOBS", "").isdigit() else []
    command = ["ninja", "-f", "grader.ninja", *jobs, *targets]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    return done.returncode == 0, done.stdout.decode(errors="replace")
