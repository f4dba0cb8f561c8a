import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.formats.completion import code_in, submission_in
from grader.formats.find import load_problem

CODE = 'import torch\n\nclass ModelNew(torch.nn.Module):\n    """Doubles."""\n'
OLD = "```python\nclass ModelNew: ...\n```\n"
INDENTED = "".join(f"   {line}" for line in f"```python\n{CODE}```\n".splitlines(keepends=True))
SHOWS_ITSELF = f'{CODE}\nUSAGE = """\n{OLD}"""\n'


@pytest.mark.parametrize(
    "text",
    [
        f"```python\n{CODE}```",
        f"```\n{CODE}```\n".replace("\n", "\r\n"),
        f"<think>\n{OLD}class ModelNew(nn.Module): no\n</think>```python\n{CODE}```</answer>",
        f"{OLD}Better:\n```Python \n{CODE}```\nTest it:\n```python\nprint(ModelNew())\n```\n```sh\nls\n```",
        f"A stray\n```\nfence, and ```inline``` code.\n```python\n{CODE}```",
        f"{OLD}Here it is: ```py\n{CODE.rstrip()}```",
        f"1. The code:\n{INDENTED}",
        f"~~~python\n{CODE}~~~",
        f'```python title="new.py"\n{CODE}```',
        f"{OLD}```python\n{CODE.rstrip()}",
        f"Use ``` for code.\n```python\n{CODE}```",
    ],
)
def test_the_last_block_that_defines_the_entry_is_the_code(text):
    assert code_in(text, "ModelNew") == CODE


def test_a_block_may_hold_fences_of_its_own():
    quoted = CODE.replace("Doubles.", "Use:\n\n    ```python\n    ModelNew()\n    ```\n    ")
    assert code_in(f"Here:\n```python\n{quoted}```", "ModelNew") == quoted
    assert code_in(f"Here:\n````python\n{SHOWS_ITSELF}````", "ModelNew") == SHOWS_ITSELF


@pytest.mark.parametrize("text", [CODE, SHOWS_ITSELF, "", "I cannot.", "```python\nclass ModelNewer: ...\n```"])
def test_source_and_an_answer_with_no_such_block_stay_as_they_are(text):
    assert code_in(text, "ModelNew") == text


def test_the_filename_tells_which_entry_to_look_for():
    problem = load_problem("relu")
    cuda, python = f"{problem.c_entry.declaration('cuda')} {{\n}}\n", "def relu(x, out):\n    pass\n"
    text = f"```cuda\n{cuda}```\n```python\n{python}```\nDeclare it so:\n```cpp\n{cuda.partition('{')[0]};\n```"
    assert [submission_in(text, problem, name).source for name in ("a.cu", "a.py")] == [cuda, python]
    commented = f"/*\n```\n{cuda}```\n*/\n{cuda}"
    assert submission_in(commented, problem, "a.cu").source == commented


def test_with_no_filename_a_completion_may_answer_in_cpp_and_python_stays_python():
    problem = load_problem("relu")
    cpp, python = f"{problem.c_entry.declaration('cpp')} {{\n}}\n", "def relu(x, out):\n    pass\n"
    answer = f"Here:\n```cpp\n{cpp}```\n"
    quoting = f"NOTE = '''{answer}'''\n{python}"
    found = [submission_in(text, problem) for text in (answer, f"```python\n{python}```\n{answer}", quoting)]
    assert [(each.name, each.source) for each in found] == [
        ("submission.cpp", cpp),
        ("submission.py", python),
        ("submission.py", quoting),
    ]
    assert submission_in(answer, problem, "mine.py").source == answer


PIECES = st.sampled_from(["```", "~~~", "`", "python", "\n", "\n", " ", "    ", "class ModelNew: ...", "\0", "\ud800"])


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(PIECES, max_size=30).map("".join))
def test_any_text_gives_itself_or_a_definition_and_a_final_block_always_wins(text):
    assert (code := code_in(text, "ModelNew")) == text or "class ModelNew" in code
    if "````" not in text and "~~~" not in text:  # or the final block may lie inside another
        assert code_in(f"Well.\n{text}\n```python\n{CODE}```\n", "ModelNew") == CODE
