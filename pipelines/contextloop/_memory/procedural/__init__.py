"""Procedural memory: what was tried and how often it worked, kept by the slow loop."""
