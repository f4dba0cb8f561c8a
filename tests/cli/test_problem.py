import json

import pytest

from grader.cli.main import run


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *args: (run(["problem", *args]), *capsys.readouterr())


def test_list(command):
    code, out, _ = command("list", "--json")
    listed = {each["name"]: each["signature"] for each in json.loads(out)["problems"]}
    assert code == 0 and listed["top_k"] == "def top_k(x, values, indices)"
    assert [line.split()[0] for line in command("list")[1].splitlines()] == list(listed)


def test_show(command):
    code, out, _ = command("show", "nvfp4_swizzle")
    assert code == 0 and "def nvfp4_sf_linear_to_swizzled(scales, out)" in out and "rows131072_d8192" in out
    assert json.loads(command("show", "relu", "--json")[1])["cases"][-1]["name"] == "8192x8192"
    code, _, err = command("show", "matmull")
    assert code == 2 and "Did you mean 'matmul'" in err


@pytest.mark.parametrize("name", ["nvfp4_swizzle", "relu", "top_k", "matmul", "causal_conv1d"])
def test_a_template_defines_the_entry_function(command, name):
    defined = {}
    exec(command("template", name)[1], defined)
    entry, _, parameters = json.loads(command("show", name, "--json")[1])["signature"][4:-1].partition("(")
    assert ", ".join(defined[entry].__code__.co_varnames) == parameters


def test_show_gives_the_compiled_entries(command):
    assert (
        'extern "C" void relu(const float* x, float* out, int64_t n, cudaStream_t stream)' in command("show", "relu")[1]
    )
    assert list(json.loads(command("show", "relu", "--json")[1])["declarations"]) == ["cuda", "cpp", "mojo"]


def test_show_keeps_a_hidden_case_back_unless_asked(command, tmp_path):
    command("new", "secretive")
    spec = tmp_path / "secretive" / "problem.toml"
    hidden = '{ name = "tell_tale", params = { n = 31337 }, hidden = true, weight = 3 },'
    spec.write_text(spec.read_text().replace("cases = [", f"cases = [\n{hidden}"))
    for form in ((), ("--json",)):
        out = command("show", "./secretive", *form)[1]
        assert "hidden 1" in out and "tell_tale" not in out and "31337" not in out
        out = command("show", "./secretive", "--hidden", *form)[1]
        assert "tell_tale" in out and "31337" in out


def test_template_takes_a_language(command):
    code, out, _ = command("template", "relu", "--language", "cuda")
    assert code == 0 and "__global__ void relu_kernel(" in out
    code, _, err = command("template", "relu", "--language", "rust")
    assert code == 2 and "'mojo'" in err


def test_check_goes_through_a_folder_of_problems(command, tmp_path):
    for name in ("broken", "sound"):
        command("new", f"set/{name}")
    (tmp_path / "set" / "broken" / "problem.toml").write_text("version = 1\nnmae = 1")
    code, out, _ = command("check", "set", "--device", "cpu", "--json")
    report = json.loads(out)
    assert code == 1 and report["passed"] is False
    assert [(each["problem"], each["passed"]) for each in report["problems"]] == [("broken", False), ("sound", True)]
    (tmp_path / "set" / "sound" / "problem.py").unlink()
    code, out, _ = command("check", "set", "--device", "cpu")
    assert code == 1 and "unknown key 'nmae'" in out and "Of 2 problems, 0 passed and 2 failed." in out


def test_new_loses_nothing(command, tmp_path):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "problem.py").write_text("mine")
    for place in ("taken", "taken/problem.py", "taken/problem.py/below"):
        code, _, err = command("new", place)
        assert code == 2 and place in err
    assert [path.read_text() for path in (tmp_path / "taken").iterdir()] == ["mine"]


def test_a_new_problem_passes_its_check_until_it_is_broken(command, tmp_path):
    assert command("new", "mon problème")[0] == 0
    code, out, _ = command("check", "mon problème", "--device", "cpu")
    assert code == 0 and "mon_probleme passes on cpu, with 0 warnings" in out, out
    (tmp_path / "mon problème" / "problem.toml").write_text("version = 1\nnmae = 1")
    code, out, _ = command("check", "mon problème", "--device", "cpu", "--json")
    assert code == 1 and json.loads(out)["passed"] is False
