"""One module for each agent framework: `langchain`, `openai_agents`, `pydantic_ai` and `claude_code`."""

from contextloop.integrations._session import write_note

__all__ = ["write_note"]
