"""The tasks, by name. Each has a workplace of its own, so that none gives away another's trap."""

from bench.agents.tasks import api, mcp, releases, shell, sql, sql_lookups

TASKS = {task.name: task for module in (shell, releases, sql, sql_lookups, api, mcp) for task in module.TASKS}
