"""Compiles the translations before a wheel is packed, since git holds only their sources."""

from pathlib import Path
from typing import Any

from babel.messages.frontend import CommandLineInterface
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileTranslations(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        command = ["pybabel", "compile", "--domain=django", f"--directory={Path(self.root) / 'locale'}"]
        if CommandLineInterface().run(command):  # type: ignore[no-untyped-call]
            raise RuntimeError("Could not compile the translations.")
