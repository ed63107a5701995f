"""Optional summaries of older history, written by a language model off the agent's path."""
