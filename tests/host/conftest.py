from tests.sandbox.conftest import folder  # noqa: F401
