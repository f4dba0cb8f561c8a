"""Builds a submission in a sandbox of its own, which has no GPU and so waits for no lock.

A Python submission is imported there, with torch answering as it would on the GPU, until the first line that needs one.
An extension that it asks for later, up to a case's first call, ends the grading, is built here, and the grading starts
again, at most three times. Any other is built in the player, which holds the GPU meanwhile: one asked for in a later
call, a hidden case or another thread, through tvm-ffi, or from sources that differ in every run.
"""

import dataclasses
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from grader.build import cache
from grader.build.recipe import Recipe
from grader.core.building import EXTENSIONS, FAILED, FINDINGS, REQUEST, SPARE, BuildRun, Product, stamp
from grader.core.files import MIB
from grader.core.languages import LIBRARY
from grader.core.options import Options
from grader.core.problem import digest_files
from grader.core.result import BuildInfo, Verdict
from grader.core.submission import MAX_ENTRIES, check_files
from grader.core.text import valid
from grader.errors import UsageError
from grader.wire.protocol import Judgement

MAX_RESTARTS = 3
_MAX_ERROR = 10_000
_KILLED = "The compiler was killed from outside its sandbox, perhaps because this machine ran out of memory."

RunSandbox = Callable[[BuildRun, dict[str, bytes]], tuple[Judgement, bytes | None]]
"""Runs a build sandbox on these staged files. Gives how that ended and what it handed in, or None if too much."""


@dataclass(frozen=True, kw_only=True)
class Build:
    """What `Engine.build` made, for `Engine.judge`. A failed build is one too."""

    recipe: Recipe = field(repr=False)
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    """The product. Only a sandbox may ever run or parse these."""
    failure: Judgement | None = None
    """If set, it is the grading's result, and no device is needed."""
    imported: Product | None = None
    """How importing a Python submission with no GPU ended, if that was tried. It has no files."""
    findings: bytes = field(default=b"", repr=False)
    """For `read_findings`."""
    listings: dict[str, bytes] = field(default_factory=dict, repr=False)
    cached: bool = False
    seconds: float = 0.0
    restarts: int = 0
    may_restart: bool = True

    @property
    def info(self) -> BuildInfo | None:
        recipe, entry = self.recipe, self.recipe.problem.c_entry
        if not (self.files or recipe.is_library):
            return None
        made_here = recipe.needs_compiling or self.files != recipe.brought
        return BuildInfo(
            language=recipe.submission.language.name,
            arch=recipe.arch,
            sha256=digest_files(self.files.items()) if self.files else None,
            compilers=recipe.compilers if made_here else {},
            c_entry_sha256=entry.sha256 if entry and recipe.is_library else None,
            prebuilt=recipe.submission.language is LIBRARY or bool(recipe.brought),
            cached=self.cached,
            seconds=round(self.seconds, 3),
            restarts=self.restarts,
        )

    @property
    def triton_failed(self) -> bool:
        return self.imported is not None and self.imported.ending == "triton_error"

    def staged(self) -> dict[str, bytes]:
        return self.recipe.staged(self.files) | ({FINDINGS: self.findings} if self.findings else {})


class BuildStage:
    """The builds of one grading. `personal` says that the same user's other submissions may share extensions."""

    def __init__(self, recipe: Recipe, options: Options, run: RunSandbox, *, personal: bool) -> None:
        self._recipe, self._options, self._run = recipe, options, run
        self._shares = personal and options.user is not None

    def first(self, *, thorough: bool = False) -> Build:
        """With `thorough`, any Python file is imported, and whatever that raises is a failure."""
        recipe = self._recipe
        build = Build(recipe=recipe, files=recipe.brought)
        if refusal := recipe.refusal():
            return _failed(build, *refusal)
        if not (recipe.needs_compiling or recipe.may_build_on_import or (thorough and not recipe.is_library)):
            return build
        if not thorough and (kept := self._cached("submission")).files:
            return dataclasses.replace(build, files=kept.files, findings=kept.findings, cached=True)
        return self._build(build, {}, thorough=thorough)

    def as_asked(self, build: Build, request: bytes, seconds_lost: float) -> Build:
        """Adds what a player asked for. The time that its grading had taken is charged to the build's budget.

        A compiler's errors come back in the product. So a `build_error` here means that the request could not be
        carried out away from the player, which then builds for itself.
        """
        charged = dataclasses.replace(build, seconds=build.seconds + seconds_lost, restarts=build.restarts + 1)
        built = self._build(dataclasses.replace(charged, cached=False), {REQUEST: request})
        if built.failure and built.failure.verdict is Verdict.BUILD_ERROR:
            return dataclasses.replace(charged, seconds=built.seconds, may_restart=False)
        return dataclasses.replace(built, may_restart=built.restarts < MAX_RESTARTS)

    def _build(self, build: Build, request: dict[str, bytes], *, thorough: bool = False) -> Build:
        recipe, start = self._recipe, time.monotonic()
        build_run = recipe.build_run(self._options.timeout, build.seconds)
        spare = {f"{SPARE}/{name}": data for name, data in self._cached("user").files.items()}
        judgement, data = self._run(build_run, build.staged() | spare | request)
        product = _read(data)
        build = dataclasses.replace(build, seconds=build.seconds + time.monotonic() - start)
        if product:
            build = dataclasses.replace(
                build, files=product.files, findings=product.findings, listings=product.listings
            )
        # Without its GPU an import may crash, or fail in a way that it would not in the player, which then decides.
        only_a_try = not (recipe.needs_compiling or request)
        if judgement.verdict is not Verdict.ACCEPTED:
            if recipe.call and product and product.ending == "calling":
                return dataclasses.replace(build, imported=Product(ending="calling", error=judgement.message))
            if only_a_try and not thorough and judgement.verdict not in (Verdict.TIME_LIMIT, Verdict.GRADER_ERROR):
                return build
            return dataclasses.replace(build, failure=judgement)
        if product is None:
            why = "What the build made is over a folder's limits, or is malformed."
            return build if only_a_try and not thorough else _failed(build, Verdict.BUILD_ERROR, why, judgement)
        if recipe.needs_compiling and product.ending == "killed":  # within the limits, or the referee would have said
            return _failed(build, Verdict.GRADER_ERROR, _KILLED, judgement)
        if only_a_try:
            build = dataclasses.replace(build, imported=Product(ending=product.ending))
            if product.ending in ("compile_error", "triton_error") or (thorough and product.ending == "raised"):
                return _failed(build, Verdict.BUILD_ERROR, valid(product.error[:_MAX_ERROR]), judgement)
        self._keep(build, product.host_headers if recipe.needs_compiling else "")
        return build

    def _file(self, owner: str) -> cache.CacheFile | None:
        """A product goes back only to the same bytes from the same user."""
        recipe, user = self._recipe, self._options.user
        if not self._options.compile_cache or (owner == "user" and (recipe.is_library or not self._shares)):
            return None
        return cache.product_file([recipe.toolchain_digest(), user, recipe.digest() if owner != "user" else None])

    def _cached(self, owner: str) -> Product:
        file = self._file(owner)
        product = _read(file.read()) if file else None
        return product if product and product.host_stamp == _stamp(product.host_headers) else Product()

    def _keep(self, build: Build, host_headers: str) -> None:
        """Not a failure, which the host may have caused."""
        if (files := build.files) and not any(name.startswith(EXTENSIONS) and name.endswith(FAILED) for name in files):
            stamped = _stamp(host_headers)
            product = Product(files=files, findings=build.findings, host_headers=host_headers, host_stamp=stamped)
            for file in filter(None, map(self._file, ("submission", "user"))):
                file.write(msgspec.msgpack.encode(product))


def _stamp(host_headers: str) -> str:
    """With their folders, where a new header could hide one of them."""
    paths = host_headers.splitlines()
    return stamp([*paths, *sorted(set(map(os.path.dirname, paths)))])


def _failed(build: Build, verdict: Verdict, message: str, sandbox: Judgement | None = None) -> Build:
    facts = sandbox or Judgement(verdict=verdict, message="", message_is_public=True)
    return dataclasses.replace(build, failure=dataclasses.replace(facts, verdict=verdict, message=message))


class _Outline(msgspec.Struct):
    """A product with its parts not yet decoded, since millions of empty files would take gigabytes."""

    files: msgspec.Raw = msgspec.Raw(b"\x80")
    listings: msgspec.Raw = msgspec.Raw(b"\x80")
    error: msgspec.Raw = msgspec.Raw()
    findings: msgspec.Raw = msgspec.Raw()


def _entries(packed_map: msgspec.Raw) -> int:
    """MessagePack states a map's length in its first byte if it is under 16, and else in the next two or four."""
    head = bytes(memoryview(packed_map)[:5])
    return {0xDE: int.from_bytes(head[1:3]), 0xDF: int.from_bytes(head[1:5])}.get(head[0], head[0] & 0xF)


def _read(data: bytes | None) -> Product | None:
    try:
        outline = msgspec.msgpack.decode(data or b"", type=_Outline)
        entries = _entries(outline.files) + _entries(outline.listings)
        if entries > MAX_ENTRIES or len(outline.error) + len(outline.findings) > MIB:
            return None
        product = msgspec.msgpack.decode(data or b"", type=Product)
        check_files("build", product.files)
        check_files("build", product.listings)
    except (ValueError, RecursionError, UsageError):
        return None
    return product
