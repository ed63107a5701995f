"""Lessons: what one run found out, with its values, for later runs. They are examples, notes and traps.

The fast loop drafts a lesson, the slow loop files it in `context.procedural`, and each reader is told as much
of it as that reader may see.
"""
