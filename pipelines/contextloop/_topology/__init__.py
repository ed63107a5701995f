"""Our own app: `app` declares it, `fast` and `slow` are its agents, and `in_memory` needs no broker."""
