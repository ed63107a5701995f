"""Benchmarks. `python -m bench` measures speed; the other modules that run by themselves say so."""
