"""Live context for AI agents."""
