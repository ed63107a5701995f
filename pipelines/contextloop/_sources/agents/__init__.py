"""The logs of agent programs and of tracing services, one a module. Each gives whole runs."""
