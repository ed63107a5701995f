"""Episodic memory: one bounded snapshot per subject, kept by the fast loop."""
