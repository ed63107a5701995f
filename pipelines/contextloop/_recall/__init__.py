"""Search over finished runs, resolved incidents, playbooks and documents."""
