"""Runs pygpubench for the benchmarks."""

import functools
import importlib.util
import sys

INSTALLED = importlib.util.find_spec("pygpubench") is not None
kernel = None
"""What pygpubench times. `make_case` sets it, in the child process that then looks it up here."""


@functools.cache
def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def times_us(make_case, params, repeats):
    import pygpubench

    options = {"landlock": False, "mseal": False, "allow_root": True}
    result = pygpubench.do_bench_isolated("peer.kernel", make_case, params, repeats, 1, **options)
    assert not result.errors, f"pygpubench found {result.errors} wrong elements with {params}"
    return [time for time in result.time_us if time > 0]  # it marks the repeats that it skipped with -1
