"""A built kernel bundle, laid out as Hugging Face's kernel builder does it."""

from ._ops import run

__all__ = ["run"]
