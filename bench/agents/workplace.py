"""The tools that one run of one task has. They are made for that run, and gone after it."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from bench.agents.api import Routes, api_tool
from bench.agents.database import Database
from bench.agents.mcp_tools import mcp_tools
from bench.agents.shell import Shell
from bench.agents.tools import Result, Tool
from bench.agents.wiki import wiki_tools


class Workplace(ExitStack):
    def __init__(self, *, changed: bool) -> None:
        """`changed` says whether the traps that change have done so."""
        super().__init__()
        self.changed = changed
        self.tools: dict[str, Tool] = {}
        self.wiki({})

    def call(self, tool: str, arguments: dict[str, Any]) -> Result:
        if tool not in self.tools:
            return Result(False, f"no tool named {tool}; there are {', '.join(self.tools)}")
        return self.tools[tool].call(arguments)

    def wiki(self, pages: dict[str, str]) -> None:
        self._add(*wiki_tools(pages))

    def shell(self, about: str, files: dict[str, str | bytes], programs: dict[str, str]) -> Shell:
        root = self.enter_context(tempfile.TemporaryDirectory(prefix="contextloop-bench-"))
        shell = Shell(Path(root), files, programs)
        self._add(shell.tool(about))
        return shell

    def database(self, schema: str, **tables: Sequence[tuple[Any, ...]]) -> Database:
        database = Database(schema, tables)
        self.callback(database.connection.close)
        self._add(database.tool())
        return database

    def api(self, name: str, description: str, routes: Routes) -> None:
        self._add(self.enter_context(api_tool(name, description, routes)))

    def mcp(self, *functions: Callable[..., str]) -> None:
        self._add(*self.enter_context(mcp_tools(functions)))

    def _add(self, *tools: Tool) -> None:
        self.tools.update((tool.name, tool) for tool in tools)
