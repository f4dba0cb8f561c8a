"""Files made to exhaust the reader are refused with their cause, under a cap on memory and on processor time."""

import resource

import pytest

from grader.records.keys import generate_key

TASK = "files: [{name: reference.py, source: reference.py}]\n"
SPEC = 'version = 1\nname = "p"\nentry = "f"\ninputs = []\n'
ENVELOPE = '{"payloadType": "application/vnd.in-toto+json", "payload": "", '
MANY = lambda: "[" + "{}," * 20_000_000 + "{}]"  # noqa: E731


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (512 << 20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def doubling(merge):
    lines = (f"k{n + 1}: &k{n + 1} " + (f"{{<<: [*k{n}, *k{n}]}}" if merge else f"[*k{n}, *k{n}]") for n in range(60))
    return "k0: &k0 {a: 1}\n" + "\n".join(lines)


BAD = {
    "a list for a record": ("r.json", MANY, "not a DSSE envelope"),
    "endless signatures": ("r.json", lambda: ENVELOPE + f'"signatures": {MANY()}}}', "from 1 to 16 signatures"),
    "a huge other key": ("r.json", lambda: ENVELOPE + f'"x": {MANY()}, "signatures": [{{}}]}}', "another key"),
    "a deep record": ("r.json", lambda: ENVELOPE + '"x": ' + "[" * 9_000_000, "not a record"),
    "an aliased string": (
        "task.yml",
        lambda: f"s: &s {'a' * 400_000}\ntests: [{{k: [{'*s, ' * 299}]}}]",
        "line 2, cannot be used: with its aliases",
    ),
    "doubling lists": ("task.yml", lambda: doubling(False), "with its aliases"),
    "doubling merges": ("task.yml", lambda: doubling(True), "with its aliases"),
    "an alias in itself": ("task.yml", lambda: "tests: &a [*a]", "inside the value that it names"),
    "deep lists": ("task.yml", lambda: "tests: " + "[" * 500_000, "nested more than 32"),
    "a false tag": (
        "task.yml",
        lambda: TASK + "multi_gpu: !!bool abc",
        "line 2, cannot be used: 'abc' is not a valid bool",
    ),
    "a false date": ("task.yml", lambda: TASK + "x: !!timestamp abc", "not a valid timestamp"),
    "a long number": ("task.yml", lambda: TASK + "tests: [{n: 0x" + "9" * 5000 + "}]", "more than 100 digits"),
    "a doubled key": (
        "task.yml",
        lambda: TASK + "tests: []\ntests: []",
        "line 3, cannot be used: the key 'tests' is given twice",
    ),
    "a misspelt key": ("task.yml", lambda: TASK + "tests: [{n: 1}]\nbenchmark: [{n: 1}]", "'benchmarks' is missing"),
    "a long dotted key": ("problem.toml", lambda: SPEC + "a." * 20_000 + "a = 1", "line 5, has a dotted key"),
    "a long quoted key": ("problem.toml", lambda: SPEC + "[" + "'=' . \"]\"." * 10_000 + "a]", "has a dotted key"),
    "many outputs": (
        "problem.toml",
        lambda: SPEC + "".join(f'outputs.o{n}.match = "value"\n' for n in range(20_000)),
        "outputs has 20,000 names",
    ),
    "a long decimal": ("problem.toml", lambda: "version = " + "9" * 5000, "thousands of digits"),
    "a long hexadecimal": ("problem.toml", lambda: "version = 0x" + "9" * 5000, "under 'version' has hundreds"),
}


@pytest.mark.parametrize(("name", "text", "words"), BAD.values(), ids=BAD)
def test_the_refusal_names_the_cause(cli, tmp_path, name, text, words):
    (tmp_path / name).write_text(text())
    generate_key(tmp_path / "key")
    command = ("verify", name, "--key", "key.pub") if name == "r.json" else ("problem", "show", tmp_path)
    done = cli(*command, preexec_fn=capped)
    (tmp_path / name).unlink()
    assert (done.returncode, done.stderr.count("\n")) == (1 if name == "r.json" else 3, 1), done.stderr[-2000:]
    assert words in done.stderr


def test_a_bad_popcorn_case_is_refused_with_its_line(cli, tmp_path):
    (tmp_path / "cases").write_bytes(b"\xef\xbb\xbfsize: 1\r\n\r\nsize 2\r\n")
    done = cli("popcorn", "test", "cases", env={"POPCORN_FD": "1"})
    assert (done.returncode, "line 3: 'size 2'" in done.stderr) == (113, True)
