"""The forms in which model APIs and frameworks write a conversation, one a module.

Each has a `NAME`, `claims(message)`, and `read(message, run, field)`, which adds the message to the run or
raises `InvalidEvent` with a path below `field`.
"""
