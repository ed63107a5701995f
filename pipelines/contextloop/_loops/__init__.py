"""The two loops as a worker runs them: `binder` puts the agents of `_topology` on the engine."""
