from tests.fakes import script, smtp  # noqa: F401
