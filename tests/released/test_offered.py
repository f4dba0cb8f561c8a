"""A program written against a release keeps working: what it offered may only grow."""

from grader import Verdict
from tests.released import offer


def broken_calls(old, new):
    """How a call that fitted the `old` parameters may fail, or mean something else, with the `new` ones."""
    old, new = ([each.split(" ", 2) for each in listed] for listed in (old, new))
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    for place, (name, kind, default) in enumerate(old):
        if name not in now:
            yield f"{name} is gone"
            continue
        new_place, new_kind, new_default = now.pop(name)
        if new_kind not in (kind, "POSITIONAL_OR_KEYWORD"):
            yield f"{name} was {kind}, and is {new_kind}"
        if "POSITIONAL" in kind and new_place != place:
            yield f"{name} has moved"
        if default not in (new_default, offer.REQUIRED):
            yield f"{name} had the default {default}, and has {new_default}"
    yield from (f"{name} is new and required" for name, (*_, default) in now.items() if default == offer.REQUIRED)


def broken_name(old, new):
    yield from broken_calls(old.get("parameters", ()), new.get("parameters", ()) if "parameters" in old else ())
    yield from (f"is no longer a {base}" for base in old.get("bases", ()) if base not in new.get("bases", ()))
    yield from (f"its {fact} has changed" for fact in ("value", "field") if fact in old and old[fact] != new.get(fact))


def broken_flags(old, new):
    for name, was in old.items():
        if (now := new.get(name)) is None:
            yield f"{name} is gone"
            continue
        if now["values"] != was["values"] and not (was["values"] == 1 and now["values"] == -1):
            yield f"{name} takes another number of values"
        if "choices" in now and not ("choices" in was and set(was["choices"]) <= set(now["choices"])):
            yield f"{name} has fewer choices"
        for fact in ("repeats", "variable", "default"):
            if fact in was and was[fact] != now.get(fact):
                yield f"{name}: {fact} was {was[fact]}, and is {now.get(fact)}"
    for name, now in new.items():
        if now.get("required") and not old.get(name, {}).get("required"):
            yield f"{name} has become required"


def faults(old, new, compare):
    gone = [f"{name} is gone" for name in old if name not in new]
    return gone + [f"{name}: {fault}" for name in old if name in new for fault in compare(old[name], new[name])]


def test_every_name_parameter_field_and_member_is_still_there(released):
    assert faults(released["python"], offer.python_api(), broken_name) == []


def test_every_command_and_flag_is_still_there(released):
    assert faults(released["commands"], offer.command_line(), broken_flags) == []


def test_exit_codes_and_json_keys_stay(released):
    assert {name: Verdict(name).exit_code for name in released["exit_codes"]} == released["exit_codes"]
    for line, old in released["answers"].items():
        new = offer.answer(line)
        assert (new["exit"], set(old["keys"]) - set(new["keys"])) == (old["exit"], set()), line
