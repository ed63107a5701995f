"""Semantic memory: statistics per tool, intent and incident kind, kept by the slow loop."""
