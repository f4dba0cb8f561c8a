"""A native problem's code, as the referee sees it."""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from grader.arena.randomness import derive, seed_globals
from grader.arena.tree import tensors
from grader.core.problem import Case, Problem
from grader.core.result import Work
from grader.core.strict_table import Table
from grader.errors import ProblemError
from grader.formats.native.describe import CODE_FILE, SPEC_FILE, digest, read_spec
from grader.formats.native.referee.functions import Function, Functions
from grader.formats.native.spec import OF_INPUT, Output
from grader.referee.compare import Rule, compare, misfit, refines
from grader.referee.hosting.generators import ImportedGenerators
from grader.referee.memory.layout import require_dense
from grader.referee.outcome import Outcome, combined
from grader.referee.seeds import Seed
from grader.referee.task import Answer, Call, Doing, Task, poison, unwatched


@dataclass(frozen=True)
class _Constants:
    key: tuple[str, int]
    values: dict[str, Any]


class NativeTask(Task):
    def __init__(self, problem: Problem, device: torch.device, doing: Doing = unwatched) -> None:
        super().__init__(problem, device, doing)
        folder = Path(problem.path)
        self.spec = read_spec(folder)
        if digest(folder, self.spec) != problem.sha256:
            raise ProblemError(f"{folder} changed after it was loaded. Load it again.")
        self.input_may_pass = "input_returned" in self.spec.waived
        self._generators = ImportedGenerators()
        with self._generators.importing():
            self._functions = Functions(folder)
        self.has_checker = self._functions.check is not None
        self._constants: _Constants | None = None
        self._rules: dict[str, dict[str, Rule]] = {}
        for output in self.spec.outputs:
            if output.match == "custom" and not self._functions.check:
                raise ProblemError(f'{SPEC_FILE} has match = "custom" for {output.name}, so {CODE_FILE} needs check().')
            for dtype in filter(None, (output.dtype_in(case.name) for case in self.spec.cases)):
                if not (dtype.endswith(OF_INPUT) or isinstance(getattr(torch, dtype, None), torch.dtype)):
                    raise ProblemError(f"{SPEC_FILE}: outputs.{output.name}.dtype {dtype!r} is not a torch dtype.")

    def draw(self, case: Case, seed: Seed) -> Call:
        constants = self._draw_constants(case, seed)
        rng = seed.generator(self.device, "inputs")
        with self._generators.secret(seed.call):
            drawn = self._named(self._functions.generate, {**case.params, **constants, "rng": rng})
        if both := drawn.keys() & constants.keys():
            raise ProblemError(f"{CODE_FILE}: generate() and constants() both returned {min(both)!r}.")
        drawn = {**drawn, **constants}
        require_dense(drawn, "The generator made")
        if missing := [name for name in self.spec.parameters if name not in drawn]:
            raise ProblemError(f"{CODE_FILE}: generate() returned no {missing[0]!r}, which {SPEC_FILE} declares.")
        args = tuple(drawn[name] for name in self.spec.inputs)
        outputs = {each.name: drawn[each.name] for each in self.spec.outputs if each.delivery != "returned"}
        for name, tensor in outputs.items():
            if not isinstance(tensor, torch.Tensor) or tensor.device.type != self.device.type or name in constants:
                raise ProblemError(
                    f"{CODE_FILE}: generate() must return the output {name!r} as a tensor on rng.device."
                )
        self._poison([each.name for each in self.spec.outputs if each.delivery == "passed"], drawn, seed)
        kwargs = {each.name: outputs[each.name] for each in self.spec.outputs if each.by_keyword}
        if self.spec.c_entry and (fault := self.spec.c_entry.misfit(args, kwargs)):
            raise ProblemError(f"{SPEC_FILE}: in case {case.name}: {fault}")
        return Call(
            args=args,
            kwargs=kwargs,
            outputs=outputs,
            returns=bool(self.spec.returned),
            constants=tuple(tensors(constants)) if constants else (),
            unchanged=tuple(tensors([drawn[name] for name in self.spec.unchanged])),
            private=case,
        )

    def reference(self, call: Call) -> Answer:
        expected = self.expected(call)
        return self.answer(
            {each.name: expected[each.name].to(self._dtype(each, call, expected)) for each in self.spec.outputs}
        )

    def expect(self, call: Call) -> Answer | None:
        """In the precision that the reference gave. None for a problem whose check() alone judges, and does not ask."""
        checker = self._functions.check
        needed = self.rules(call.private) or self.spec.returned or (checker and "expected" in checker.wants)
        return self.answer(self.expected(call)) if needed else None

    def judge(self, call: Call, answer: Answer, expected: Answer | None) -> Outcome:
        got, wanted = self.named_outputs(answer), self.named_outputs(expected) if expected else {}
        assert not isinstance(wanted, str)
        return Outcome(got) if isinstance(got, str) else combined(self._outcomes(call, got, wanted))

    def compared(self, call: Call, answer: Answer) -> dict[str, Any]:
        return {} if isinstance(named := self.named_outputs(answer), str) else named

    def _outcomes(self, call: Call, got: dict[str, Any], expected: dict[str, torch.Tensor]) -> Iterator[Outcome]:
        rules = self.rules(call.private)
        for output in self.spec.outputs:
            name = output.name
            if output.delivery == "returned":
                yield Outcome(misfit(name, got[name], expected[name].shape, self._dtype(output, call, expected)))
                got[name] = got[name].to(self.device)
            if name in rules:
                yield compare(name, got[name], expected[name], rules[name], call.outputs.get(name))
        if checker := self._functions.check:
            verdict = self._call(checker, call, {"answer": got, **({"expected": expected} if expected else {})})
            if verdict is not None and not (isinstance(verdict, str) and verdict):
                raise ProblemError(f"{CODE_FILE}: check() must return None or say what is wrong, not {verdict!r:.60}.")
            yield Outcome(verdict)

    def work(self, case: Case) -> Work:
        if not self._functions.work:
            return Work()
        table = Table(self._functions.work(case.params), CODE_FILE, "work().", ("elements", "bytes", "flops"))
        return Work(**{key: math.ceil(table.number(key, float, 0, zero=True, most=2**62)) for key in table.data})

    def rules(self, case: Case) -> dict[str, Rule]:
        """How each output is matched in this case. Those that only check() judges are left out."""
        if case.name not in self._rules:
            rules = {
                each.name: Rule(each.match, each.atol, each.rtol)
                for each in self.spec.outputs
                if each.match != "custom"
            }
            if self._functions.tolerance:
                tolerant = [name for name, rule in rules.items() if rule.match == "tolerance"]
                given = Table(self._functions.tolerance(case.params), CODE_FILE, "tolerance().", tolerant)
                for name in given.data:
                    table = given.table(name, ("atol", "rtol"))
                    bounds = {key: table.number(key, float, 0, zero=True) for key in table.data}
                    rules[name] = dataclasses.replace(rules[name], **bounds)
            self._rules[case.name] = rules
        return self._rules[case.name]

    def expected(self, call: Call, *, any_dtype: bool = False) -> dict[str, torch.Tensor]:
        """The reference's outputs by name, in the precision that it gave them."""
        names = [output.name for output in self.spec.outputs]
        scratch = {
            each.name: call.outputs[each.name].clone() for each in self.spec.outputs if each.delivery == "in_place"
        }
        made = self._call(self._functions.reference, call, scratch)
        expected = _by_name(made, names)
        if expected is None:
            raise ProblemError(f"{CODE_FILE}: reference() must return {', '.join(names)}, not {_kind(made)}.")
        self.note_devices([expected[name] for name in self.spec.returned])
        for output in self.spec.outputs:
            tensor, slot = expected[output.name], call.outputs.get(output.name)
            if not isinstance(tensor, torch.Tensor):
                raise ProblemError(f"{CODE_FILE}: reference() gave {_kind(tensor)} for {output.name}, not a tensor.")
            dtype = self._dtype(output, call, expected)
            finer = output.match in ("tolerance", "custom") and refines(tensor.dtype, dtype)
            shape = tensor.shape if slot is None else slot.shape
            if fault := misfit(output.name, tensor, shape, None if finer or any_dtype else dtype):
                raise ProblemError(f"{CODE_FILE}: reference() does not fit the output: its {fault}")
            expected[output.name] = tensor.detach().to(self.device)
        return expected

    def answer(self, outputs: dict[str, torch.Tensor]) -> Answer:
        """The answer that delivers these outputs."""
        returned = tuple(outputs[name] for name in self.spec.returned)
        passed = {name: tensor for name, tensor in outputs.items() if name not in self.spec.returned}
        return Answer(passed, returned[0] if len(returned) == 1 else returned or None)

    def named_outputs(self, answer: Answer) -> dict[str, Any] | str:
        """Every output of `answer` by name, or why its return value will not do."""
        returned = _by_name(answer.returned, list(self.spec.returned)) if self.spec.returned else {}
        if returned is None:
            return f"{self.spec.entry} must return {', '.join(self.spec.returned)}, not {_kind(answer.returned)}."
        return {**answer.outputs, **returned}

    def _dtype(self, output: Output, call: Call, expected: dict[str, torch.Tensor]) -> torch.dtype:
        if output.delivery != "returned":
            return call.outputs[output.name].dtype
        dtype = output.dtype_in(call.private.name)
        if not (dtype and dtype.endswith(OF_INPUT)):
            return getattr(torch, dtype) if dtype else expected[output.name].dtype
        like = call.args[self.spec.inputs.index(dtype.removesuffix(OF_INPUT))]
        if not isinstance(like, torch.Tensor):
            raise ProblemError(f"{SPEC_FILE}: outputs.{output.name}.dtype is {dtype!r}, but that input is no tensor.")
        return like.dtype

    def _call(self, function: Function, call: Call, extra: dict[str, Any]) -> Any:
        """Call reference() or check(), which must leave the inputs as they are: later checks read them."""
        watched = [tensor for tensor in tensors(call.args) if not tensor.is_inference()]
        versions = [tensor._version for tensor in watched]
        result = function({**call.private.params, **dict(zip(self.spec.inputs, call.args, strict=True)), **extra})
        if versions != [tensor._version for tensor in watched]:
            raise ProblemError(f"{CODE_FILE}: {function.name}() changed an input. Work on a clone.")
        return result

    def _named(self, function: Function, offered: dict[str, Any]) -> dict[str, Any]:
        made = function(offered)
        if not isinstance(made, dict):
            raise ProblemError(f"{CODE_FILE}: {function.name}() must return a dict of arguments, not {_kind(made)}.")
        if unknown := [name for name in made if name not in self.spec.parameters]:
            raise ProblemError(
                f"{CODE_FILE}: {function.name}() returned {unknown[0]!r}, but the arguments that {SPEC_FILE} "
                f"declares are {', '.join(self.spec.parameters)}."
            )
        return made

    def _draw_constants(self, case: Case, seed: Seed) -> dict[str, Any]:
        if not self._functions.constants:
            return {}
        if self._constants is None or self._constants.key != (case.name, seed.case):
            self._constants = None  # free the last case's first
            value = derive(seed.case, "constants")
            seed_globals(value)
            rng = torch.Generator(self.device).manual_seed(value)
            with self._generators.secret(value):
                made = self._named(self._functions.constants, {**case.params, "rng": rng})
            self._constants = _Constants((case.name, seed.case), made)
        seed_globals(seed.call)  # whether or not the constants were cached, generate() starts from the same state
        return self._constants.values

    def _poison(self, names: list[str], drawn: dict[str, Any], seed: Seed) -> None:
        if not names:
            return
        inputs = {tensor.untyped_storage().data_ptr() for tensor in tensors([drawn[name] for name in self.spec.inputs])}
        rng = seed.generator(self.device, "poison")
        for name in names:
            if drawn[name].numel() and drawn[name].untyped_storage().data_ptr() in inputs:
                raise ProblemError(
                    f"{CODE_FILE}: generate() made the output {name!r} share memory with an input. To work in place, "
                    f"give the output that input's name in {SPEC_FILE}."
                )
            poison(drawn[name], rng)


def _by_name(value: Any, names: list[str]) -> dict[str, Any] | None:
    """One tensor, a sequence in the declared order, or a dict, as a dict. None if it is not all of `names`."""
    if isinstance(value, dict):
        return dict(value) if value.keys() == set(names) else None
    values = [value] if isinstance(value, torch.Tensor) else value
    if isinstance(values, tuple | list) and len(values) == len(names):
        return dict(zip(names, values, strict=True))
    return None


def _kind(value: Any) -> str:
    if isinstance(value, tuple | list | dict):
        return f"a {type(value).__name__} of {len(value)}"
    return "None" if value is None else f"a value of type {type(value).__name__}"
