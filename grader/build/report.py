"""What `grade build` says of a build."""

from grader.build.hints import Failure, explained
from grader.build.stage import Build
from grader.core.build_report import BuildReport
from grader.core.building import EXTENSIONS, FAILED
from grader.core.result import SubmissionInfo
from grader.core.text import count


def report(build: Build, out: str | None) -> BuildReport:
    recipe, failure = build.recipe, None
    if build.failure:
        failure = explained(Failure(build.failure.verdict, build.failure.message, build.failure.log), recipe)
    return BuildReport(
        built=failure is None,
        verdict=failure.verdict if failure else None,
        message=failure.message if failure else _success(build),
        notes=() if failure else tuple(_notes(build)),
        log=failure.log if failure else "",
        submission=SubmissionInfo(name=recipe.submission.name, sha256=recipe.submission.sha256),
        problem=recipe.problem.name,
        build=build.info,
        out=None if failure else out,
    )


def _success(build: Build) -> str:
    if build.recipe.is_library:
        return f"It compiles for {build.recipe.arch}." if build.files else "It is a library already."
    extensions = sum(name.startswith(EXTENSIONS) and name.endswith(".so") for name in build.files)
    return f"Importing it for {build.recipe.arch} built {count(extensions, 'extension')}."


def _notes(build: Build) -> list[str]:
    notes = []
    if build.imported and build.imported.ending == "needs_gpu":
        notes.append("The import was followed only as far as its first use of a GPU.")
    if build.imported and not build.files:
        notes.append("What it compiles in a call or a constructor, as Triton does, is compiled when it is graded.")
    for name, errors in build.files.items():
        if name.startswith(EXTENSIONS) and name.endswith(FAILED):
            first = errors[:300].decode(errors="replace").partition("\n")[0]
            notes.append(f"An extension did not compile, and the submission went on without it: {first}")
    return notes
