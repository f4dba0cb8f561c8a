"""What `grade build` says of a build."""

from grader.build.hints import Failure, explained
from grader.build.stage import Build
from grader.core.build_report import BuildReport
from grader.core.building import EXTENSIONS, FAILED
from grader.core.findings import Findings, read_findings
from grader.core.result import SubmissionInfo
from grader.core.text import count
from grader.report.profile import memory_notes


def report(build: Build, out: str | None) -> BuildReport:
    recipe, failure = build.recipe, None
    findings = read_findings(b"" if build.failure else build.findings)
    if build.failure:
        failure = explained(Failure(build.failure.verdict, build.failure.message, build.failure.log), recipe)
    return BuildReport(
        built=failure is None,
        verdict=failure.verdict if failure else None,
        message=failure.message if failure else _success(build, findings),
        notes=() if failure else (*_notes(build, findings), *memory_notes(findings.kernels)),
        kernels=tuple(findings.kernels),
        warnings=findings.warnings,
        log=failure.log if failure else "",
        submission=SubmissionInfo(name=recipe.submission.name, sha256=recipe.submission.sha256),
        problem=recipe.problem.name,
        build=build.info,
        out=None if failure else out,
    )


def _success(build: Build, findings: Findings) -> str:
    if build.recipe.is_library:
        return f"It compiles for {build.recipe.arch}." if build.files else "It is a library already."
    extensions = sum(name.startswith(EXTENSIONS) and name.endswith(".so") for name in build.files)
    if build.recipe.call and findings.kernels:
        return f"One call of it compiles {count(len(findings.kernels), 'kernel')} for {build.recipe.arch}."
    return f"Importing it for {build.recipe.arch} built {count(extensions, 'extension')}."


def unfinished_call(build: Build) -> str | None:
    """A note, if the call that compiles Triton's kernels may not have reached them all."""
    crash = build.imported.error if build.imported and build.imported.ending == "calling" else ""
    why = (crash or read_findings(build.findings).stopped).rstrip(".") if build.recipe.call else ""
    return f"With no GPU, the call stopped early, so later Triton kernels were not compiled: {why}." if why else None


def _notes(build: Build, findings: Findings) -> list[str]:
    notes = []
    if build.recipe.listings and not any(name.endswith(".sass") for name in build.listings):
        notes.append("There is no SASS to keep. That needs a CUDA or Triton kernel, and the toolkit's cuobjdump.")
    if unfinished := unfinished_call(build):
        notes.append(unfinished)
    elif build.imported and build.imported.ending == "needs_gpu":
        notes.append("The import was followed only as far as its first use of a GPU.")
    if build.imported and not (build.files or findings.kernels):
        notes.append("What it compiles in a call or a constructor is compiled when it is graded.")
    for name, errors in build.files.items():
        if name.startswith(EXTENSIONS) and name.endswith(FAILED):
            first = errors[:300].decode(errors="replace").partition("\n")[0]
            notes.append(f"An extension did not compile, and the submission went on without it: {first}")
    return notes
