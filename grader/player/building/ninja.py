"""Reads and runs the ninja file that torch wrote for an extension."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from grader.core.building import CPU
from grader.player.building.diagnostics import MOST_ERRORS, first_errors
from grader.player.building.light_headers import lacks_definitions, light_flags
from grader.player.source import Source

_FLAGS_OF_RULE = {"compile": "cflags", "cuda_compile": "cuda_cflags"}


def module_name(script: str) -> str | None:
    """None for a build that makes a program, and not a library."""
    found = re.search(r"(?m)^default (.+)\.so$", script)
    return found[1] if found else None


def sources_of(script: str, rule: str = r"\w*compile") -> list[Path]:
    return [Path(path.replace("$ ", " ")) for path in re.findall(rf"(?m)^build (?:\$ |\S)+: {rule} (.+)$", script)]


def run_ninja(folder: Path, source: Source) -> str | None:
    """Returns the compiler's first errors, or None if it built. Errors are always those of the build as written."""
    script = (folder / "build.ninja").read_text(encoding="utf-8")
    if source.plan.arch != CPU:  # with no GPU in sight, nvcc would take its oldest architecture for "native"
        script = re.sub(r"(?<= )(-arch|--gpu-architecture)[= ]native\b", f"-arch={source.plan.arch}", script)
    # With a wrong `-std`, g++ would report errors in torch's headers for minutes. nvcc and clang stop by themselves.
    if not re.search(r"(?m)^cxx = .*clang", script):
        script = _with_flags(script, {"compile": f"-fmax-errors={MOST_ERRORS + 1}"})
    # Sources name the stand-ins, so any that stayed would change the key of the next extension.
    with tempfile.TemporaryDirectory(prefix="light-", dir=folder) as stand_ins:
        place = Path(Path(stand_ins).name)
        offered = {rule: light_flags(sources_of(script, rule), folder, place / rule) for rule in _FLAGS_OF_RULE}
        return _light_or_as_written(folder, source, script, {rule: flags for rule, flags in offered.items() if flags})


def _light_or_as_written(folder: Path, source: Source, script: str, light: dict[str, str]) -> str | None:
    while True:
        built, output = _run(folder, _with_flags(script, light))
        if built:
            doubtful = set(light) if light and lacks_definitions(folder / f"{module_name(script)}.so") else set()
        else:
            doubtful = _failed_rules(output) & set(light)
        if not doubtful:
            return None if built else first_errors(output, folder, source) or "The compiler failed."
        light = {rule: flags for rule, flags in light.items() if rule not in doubtful}


def _with_flags(script: str, flags_of_rules: dict[str, str]) -> str:
    for rule, flags in flags_of_rules.items():
        script = re.sub(rf"(?m)^({_FLAGS_OF_RULE[rule]} = )", rf"\1{flags} ", script)
    return script


def _failed_rules(output: str) -> set[str]:
    """If linking failed, either could be the cause."""
    targets = re.findall(r"(?m)^FAILED: .*?(\.cuda\.o|\.o)? *$", output)
    rules = {".cuda.o": {"cuda_compile"}, ".o": {"compile"}, "": set(_FLAGS_OF_RULE)}
    return set().union(*(rules[suffix] for suffix in targets or [""]))


def _run(folder: Path, script: str) -> tuple[bool, str]:
    (folder / "grader.ninja").write_text(script, encoding="utf-8")
    jobs = ["-j", os.environ["MAX_JOBS"]] if os.environ.get("MAX_JOBS", "").isdigit() else []
    command = ["ninja", "-f", "grader.ninja", *jobs]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    return done.returncode == 0, done.stdout.decode(errors="replace")
