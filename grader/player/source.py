"""A submission's files as they lie in the working folder, and the names that its author knows them by."""

from dataclasses import dataclass, field
from pathlib import Path

from grader.core.building import BUILT, FINDINGS, Plan
from grader.core.findings import Findings, read_findings
from grader.core.languages import LANGUAGES, Language


class Complaint(Exception):
    """A mistake that the harness itself noticed. It is shown without a traceback."""

    cause = "error"


@dataclass(frozen=True)
class Source:
    name: str
    plan: Plan
    root: Path
    """It holds the problem's support files, the build's product, and the submission as a file or a folder."""
    findings: Findings = field(default_factory=Findings, compare=False)
    """What the compilers have said of it so far."""

    def recall_findings(self) -> None:
        """Those of the builds so far."""
        if (file := self.root / FINDINGS).is_file():
            vars(self.findings).update(vars(read_findings(file.read_bytes())), stopped="")

    @property
    def language(self) -> Language:
        return LANGUAGES[self.plan.language]

    @property
    def folder(self) -> Path | None:
        folder = self.root / "submission"
        return folder if folder.is_dir() else None

    @property
    def main(self) -> Path:
        return (self.folder or self.root) / self.language.main

    @property
    def built(self) -> Path:
        return self.root / BUILT

    def with_own_names(self, text: str) -> str:
        """`text` with the sandbox's paths replaced by the author's."""
        text = text.replace(f"{self.root}/{self.language.main}", self.name)
        return text.replace(f"{self.root}/submission/", f"{self.name}/").replace(f"{self.root}/", "")

    def lacks_c_entry(self) -> str:
        entry = self.plan.c_entry
        assert entry
        head = entry.declaration("cuda" if self.plan.language == "library" else self.plan.language)
        indented = head.replace("\n", "\n    ")
        return f"{self.name} does not export {entry.symbol}. This problem needs:\n\n    {indented}"
