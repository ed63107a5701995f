"""Whether what an agent is told saves it work. See docs/agent-benchmark.md."""
