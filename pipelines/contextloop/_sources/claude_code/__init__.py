"""Claude Code's hook payloads and session logs. A call has the same id in both, so it counts once."""

from contextloop._sources.claude_code.hooks import Hook, from_hook, parse_hook
from contextloop._sources.claude_code.log import SessionLog
from contextloop._sources.claude_code.steps import SOURCE

__all__ = ["SOURCE", "Hook", "SessionLog", "from_hook", "parse_hook"]
