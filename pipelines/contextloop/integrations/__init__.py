"""One module for each agent framework: `langchain`, `openai_agents`, `pydantic_ai` and `claude_code`."""

__all__: list[str] = []
