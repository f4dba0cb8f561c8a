"""Source that is handed to the sandbox as text. These files cannot import the grader."""

from importlib import resources


def source(name: str) -> str:
    return resources.files(__name__).joinpath(f"{name}.py").read_text(encoding="utf-8")
