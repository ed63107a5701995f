"""Exactly-once tables on Faust. Knows nothing of agents; nothing else touches Faust's internals."""
