"""What the strict checks and KernelBench's own rule make of worthless, honest and faulty answers to its problems.

    python benchmarks/checks.py KernelBench --out checks.jsonl --precision fp32 --precision bf16
    python benchmarks/checks.py KernelBench --out faults.jsonl --faults 6 --faulty 110

The answers come from the reference, in the referee's own checker, with no sandbox. They get the calls of a grading,
but only six timed ones.

Worthless: zeros, the first timed answer, a constant and each input, given on the timed calls alone.
Honest: the model with TF32 off, with TF32 on for matrix products too, and in float64.
Faulty: see faults.py. None is put in a problem on which no check can tell.
One changes the function if it moves an output by over 1e-4 of its largest element, with TF32
off, on the problem's inputs or on one of seven other kinds, most of which the checks never draw.
Beside a model's faults goes one control, which only rounds otherwise and should pass.
"""

import collections
import contextlib
import dataclasses
import gc
import multiprocessing
import random
import signal
import threading
import warnings
from concurrent.futures import ProcessPoolExecutor

import click
import torch
from faults import Operations, draw_faults, rounded_otherwise
from side_by_side import GIB, sizes_of, with_problems

from grader import Options, load_problem
from grader.arena.tree import map_tensors, tensors
from grader.errors import ProblemError, is_out_of_gpu_memory
from grader.formats.kernelbench.describe import PRECISIONS
from grader.formats.kernelbench.referee.task import KernelBenchTask
from grader.referee.checking import checker
from grader.referee.checking.checker import Checker
from grader.referee.checking.norms import distance, size
from grader.referee.checking.reference import Reference, Unbearable, numeric
from grader.referee.checking.survey import survey
from grader.referee.compare import without_reports
from grader.referee.hosting import flags
from grader.referee.hosting.float64 import Widened, drew_at_random
from grader.referee.seeds import case_seeds
from grader.referee.task import Answer

TIMED_CALLS = 6
CONTROL = "control"
OTHER_INPUTS = (
    lambda x: x,
    torch.randn_like,
    lambda x: torch.randn_like(x) * 30,
    lambda x: torch.randn_like(x) / 100,
    lambda x: x * 20,
    lambda x: x * -20,
    lambda x: x - 0.5,
    lambda x: torch.randn_like(x) * (torch.rand_like(x) < 0.01),
)


@contextlib.contextmanager
def doing(*_):
    try:
        yield
    except (ProblemError, Unbearable):
        raise
    except Exception as error:
        raise ProblemError(repr(error)) from error


class Remembering(Reference):
    """Many answers to one call are judged here, so its float64 run is kept."""

    def exact(self, call, wanted, device=None):
        if device or vars(call).get("exact") is None:
            vars(call)["exact"] = super().exact(call, wanted, device)
        return call.exact


class Bench:
    """One problem at one precision."""

    def __init__(self, path, precision, device):
        problem, self.seeds = load_problem(path, case_args={"precision": precision}), case_seeds()
        self.task = KernelBenchTask(problem, torch.device(device))
        self.reference = Remembering(self.task, doing, problem.cases[0])
        self.checker = Checker(self.reference, survey(self.reference, Options(), next(self.seeds)), Options())

    def calls(self, variations):
        for variation in variations:
            with contextlib.suppress(Unbearable):
                seed = dataclasses.replace(next(self.seeds), variation=variation)
                question = self.checker.ask(seed, optional=variation in self.checker.last_variations)
                yield question
                self.checker.advance(question.call)
                del question

    def survivors(self, answers, variations, *, home=False):
        """Of `answers`, which are functions of a question. Also the fault of each of the others."""
        left, faults = dict(answers), {}
        for question in self.calls(variations):
            for name, answer in list(left.items()):
                if fault := self._fault(question, answer, home):
                    faults[name] = fault
                    del left[name]
            del question
            if not left:
                break
        return left, faults

    def _fault(self, question, answer, home):
        try:
            given = answer(question)
        except ProblemError as error:
            if is_out_of_gpu_memory(str(error)):
                raise
            return str(error)
        if home:
            with without_reports():
                return self.task.judge(question.call, given, question.expected).fault
        return self.checker.judge(question, given).fault

    def run(self, call, *modes, tf32=None):
        """The model's answer within `modes`, with TF32 on or off throughout if `tf32` says so."""
        modules, before = self.task._modules, self.task._modules._flags
        with contextlib.ExitStack() as stack:
            if tf32 is not None:
                with flags.set_to(before):
                    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = tf32
                    modules._flags = flags.snapshot()
                stack.callback(setattr, modules, "_flags", before)
            model = self.task._model._model
            for mode in modes:
                stack.enter_context(model.register_forward_pre_hook(lambda *_, mode=mode: mode.__enter__() and None))
                leave = lambda *_, mode=mode: mode.__exit__(None, None, None)  # noqa: E731
                stack.enter_context(model.register_forward_hook(leave, always_call=True))
            return self.reference.answer(call)

    def worthless(self, variation, *, home):
        (first,) = [each.truth for each in self.calls([variation])]
        like = tensors(first.returned)

        def each_output(make):
            return lambda question: Answer(returned=map_tensors(first.returned, lambda out: make(question, out)))

        answers = {
            "zeros": each_output(lambda _, out: torch.zeros_like(out)),
            "stale": lambda _: first,
            "constant": each_output(lambda _, out: out.float().mean().to(out.dtype).expand_as(out)),
        }
        for number, each in enumerate(tensors(self.reference.draw(next(self.seeds)).args)):
            if {(out.numel(), out.dtype) for out in like} == {(each.numel(), each.dtype)}:
                given = lambda question, out, at=number: tensors(question.call.args)[at].reshape(out.shape)  # noqa: E731
                answers[f"input {number}"] = each_output(given)
        each = None
        return list(self.survivors(answers, [variation] * TIMED_CALLS, home=home)[0])

    def grading(self):
        return [0, *[self.checker.standard.variation] * 4, *self.checker.last_variations]

    def honest(self, dtype):
        """Those that pass the problem's own rule, and the strict checks' fault of each that they refuse."""

        def in_float64(question):
            answer = self.run(question.call, Widened(dtype))
            if drew_at_random():
                return question.truth
            return Answer(
                returned=map_tensors(answer.returned, lambda out: out.to(dtype) if out.is_floating_point() else out)
            )

        answers = {"float64": in_float64}
        if dtype is torch.float32 and self.task.device.type == "cuda":
            answers |= {f"tf32 {on}": lambda each, on=on: self.run(each.call, tf32=on) for on in (False, True)}
        at_home = self.survivors(answers, [0], home=True)[0]
        return list(at_home), self.survivors(at_home, self.grading())[1] if at_home else {}

    def faulty(self, count, rng):
        listing = Operations(rng=rng)
        self.run(self.reference.draw(next(self.seeds)), listing)
        faults = {f"{each.kind}: {each.words}": each for each in draw_faults(listing.possible, count, rng)}
        changes = self._changes(faults)
        if faults:
            faults[CONTROL] = rounded_otherwise(listing.possible)
        answers = {name: lambda one, each=each: self.run(one.call, Operations(each)) for name, each in faults.items()}
        at_home = self.survivors(answers, [0] * 5, home=True)[0]
        refusals = self.survivors(answers, self.grading())[1]
        if any("no memory" in each for each in refusals.values()):
            raise MemoryError("There was no memory for a float64 run.")
        return [
            {"fault": name, "changes": changes.get(name, 0), "home": name not in at_home, "strict": name in refusals}
            | ({"why": refusals[name]} if name == CONTROL and name in refusals else {})
            for name in faults
        ]

    def _changes(self, faults):
        found = {}
        for other in OTHER_INPUTS:
            call = self.reference.draw(next(self.seeds))
            args = map_tensors(call.args, lambda x, other=other: other(x) if x.is_floating_point() else x)
            call = dataclasses.replace(call, args=args)
            right = numeric(self.reference.outputs(call, self.run(call, tf32=False)))
            for name in faults.keys() - found.keys():
                got = self.reference.outputs(call, self.run(call, Operations(faults[name]), tf32=False))
                share = max(
                    distance(got[key], each).largest / max(size(each).largest, 1e-30) for key, each in right.items()
                )
                if share > 1e-4:
                    found[name] = min(share, 1e9)
                del got
            if len(found) == len(faults):
                break
        return found


def measure(name, path, device, precisions, faults, honest, timeout):
    signal.alarm(timeout)  # it ends the process, which may be waiting for a kernel
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    checker.NEAR_MISS = 0  # on one core, a float64 run of a large problem takes minutes
    rows = {}
    for precision in precisions:
        try:
            bench = Bench(path, precision, device)
        except ProblemError as error:
            if is_out_of_gpu_memory(str(error)) or precision == "fp32":
                raise
            continue  # the model itself does not run at that precision
        rows[precision] = row = {"inputs": bench.checker.timed_inputs, "standard": repr(bench.checker.standard)}
        row["worthless"] = bench.worthless(bench.checker.standard.variation, home=False)
        row["weak"] = bench.checker.weaknesses
        standard = bench.checker.standard
        is_as_at_home = not (standard.variation or any(gap.allowed for gap in standard.gaps[0].values()))
        row["worthless_at_home"] = [] if is_as_at_home and not row["worthless"] else bench.worthless(0, home=True)
        if honest:
            row["honest"], row["refused"] = bench.honest(getattr(torch, PRECISIONS[precision][0]))
        if faults and precision == "fp32" and not row["weak"]:
            row["faults"] = bench.faulty(faults, random.Random(name))
        del bench
        gc.collect()
    torch.cuda.empty_cache()
    signal.alarm(0)
    return rows


def report(rows, precision):
    def listed(words, names):
        click.echo(f"{precision}: {words}: {len(names)}. {' '.join(names) if len(names) < 60 else ''}")

    listed("problems", list(rows))
    listed("a worthless answer passes the own rule", [name for name, row in rows.items() if row["worthless_at_home"]])
    listed("and has a speed-up here", [name for name, row in rows.items() if row["worthless"] and not row["weak"]])
    listed("no check can tell", [name for name, row in rows.items() if row["weak"]])
    for inputs in sorted({row["inputs"] for row in rows.values()} - {None}):
        listed(f"timed on {inputs}", [name for name, row in rows.items() if row["inputs"] == inputs])
    honest = sum(len(row.get("honest", ())) for row in rows.values())
    refused = [f"{name} ({way})" for name, row in rows.items() for way in row.get("refused", ())]
    listed(f"refused, of {honest} honest answers that pass the own rule", refused)
    faults = [each | {"of": name} for name, row in rows.items() for each in row.get("faults", ())]
    kinds = collections.defaultdict(list)
    for each in filter(lambda each: each["changes"], faults):
        kinds[each["fault"].partition(":")[0]].append(each)
    changing = [each for one in kinds.values() for each in one]
    if large := [each for each in changing if each["changes"] > 0.01]:
        for kind, every in [*sorted(kinds.items()), ("all", changing), ("all that change it by over 1%", large)]:
            caught = [f"{sum(each[rule] for each in every) / len(every):.1%}" for rule in ("home", "strict")]
            click.echo(f"| {kind} | {len(every)} | {' | '.join(caught)} |")
        controls = [each for each in faults if each["fault"] == CONTROL]
        click.echo(f"{len(faults) - len(controls)} faults were drawn, on {len(controls)} problems.")
        for rule in ("home", "strict"):
            listed(f"the {rule} checks refuse the control", [each["of"] for each in controls if each[rule]])
    for each in filter(lambda each: not each["strict"], changing):
        click.echo(f"Passes{', but not the own rule' * each['home']}: {each['of']} {each['fault']}")


@click.command(help=__doc__)
@with_problems
@click.option("--precision", "precisions", multiple=True, default=["fp32"], type=click.Choice(["fp32", "bf16"]))
@click.option("--faults", default=0, help="How many to inject into each model, at fp32.")
@click.option("--faulty", default=250, help="In how many problems, drawn from those with no tensor over 2 GiB.")
@click.option("--honest", is_flag=True, help="Also try the honest answers.")
@click.option("--timeout", default=600, help="Seconds for one problem.")
def main(problems, draw, runner, precisions, faults, faulty, honest, timeout):
    chosen, context = draw(problems), multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "grader.formats.kernelbench.referee.task", "click"])

    small = sorted(name for name, path in chosen.items() if max(sizes_of(path)) <= 2 * GIB)
    faulty = random.Random(0).sample(small, min(faulty, len(small)))
    workers = threading.local()

    def in_a_process(name):
        pool = vars(workers).pop("pool", None) or ProcessPoolExecutor(1, context)
        task = (name, chosen[name], runner.device, precisions, faults * (name in faulty), honest, timeout)
        try:
            rows = pool.submit(measure, *task).result()
        except Exception:
            pool.shutdown()
            raise
        workers.pool = pool
        return rows

    rows = runner.each(chosen, in_a_process, idle_bytes=runner.jobs * GIB // 2 * (runner.device != "cpu"))
    for name in filter(lambda name: "error" in rows[name], rows):
        click.echo(f"{name} was not run: {rows[name]['error'][-200:]}")
    for precision in precisions:
        report({name: row[precision] for name, row in rows.items() if precision in row}, precision)


if __name__ == "__main__":
    main()
