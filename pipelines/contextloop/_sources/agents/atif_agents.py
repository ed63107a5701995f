"""The calls in an ATIF trajectory, whose results are still in the words of the agent that made them."""

from contextloop._sources.agents import gemini_cli, mini_swe_agent
from contextloop._sources.agents.codex_calls import Calls
from contextloop._sources.claude_code.background import launched_task
from contextloop._sources.claude_code.calls import never_ran
from contextloop._sources.foreign import object_at
from contextloop._sources.runs import Run
from contextloop._sources.tally import NEVER_RAN, NO_RESULT, STILL_RUNNING


class Agent:
    """Any agent whose results need no special reading."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def command_in(self, message: str) -> str | None:
        """The command that a step with no calls has in its text."""
        return None

    def ask(self, key: str, tool: str, arguments: object) -> None:
        is_command = "command" in object_at(arguments) and not tool.startswith("mcp__")
        self.run.ask(key, tool, arguments, ("description",) if is_command else ())

    def answer(self, key: str, text: str, failed: bool | None) -> None:
        self.run.answer(key, text, failed)

    def close(self) -> None:
        """The trajectory has no more steps."""


class _ClaudeCode(Agent):
    def answer(self, key: str, text: str, failed: bool | None) -> None:
        """Harbor writes the structured form of a result after its text."""
        said = text.removesuffix("[error] tool reported failure")
        failed = True if said != text else failed
        said = said.partition("\n\n[stdout]\n")[0].partition("\n\n[metadata] {")[0].strip()
        request = self.run.asked(key)
        if failed and never_ran(said):
            self.run.drop(key, NEVER_RAN)
        elif request and launched_task(request.tool, None, said):
            self.run.drop(key, STILL_RUNNING)
        else:
            self.run.answer(key, said, failed)


class _Codex(Agent):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._calls = Calls(run)

    def ask(self, key: str, tool: str, arguments: object) -> None:
        self._calls.ask(key, tool, arguments)

    def answer(self, key: str, text: str, failed: bool | None) -> None:
        self._calls.answer(key, text)

    def close(self) -> None:
        self._calls.close()


class _GeminiCli(Agent):
    def answer(self, key: str, text: str, failed: bool | None) -> None:
        """Harbor keeps no text of a call that failed or was cancelled, so the two cannot be told apart."""
        if not text:
            self.run.drop(key, NO_RESULT)
        elif request := self.run.take(key):
            gemini_cli.read_result(request, text, self.run, failed)


class _MiniSweAgent(Agent):
    def command_in(self, message: str) -> str | None:
        return next(iter(mini_swe_agent.fenced(message)), None)

    def answer(self, key: str, text: str, failed: bool | None) -> None:
        if text.startswith("{"):
            self.run.answer(key, text)
        else:
            mini_swe_agent.answer(key, text, {}, self.run)


_AGENTS = {
    "claude-code": _ClaudeCode,
    "codex": _Codex,
    "gemini-cli": _GeminiCli,
    "mini-swe-agent": _MiniSweAgent,
}


def agent_named(name: str, run: Run) -> Agent:
    return _AGENTS.get(name.strip().lower(), Agent)(run)
