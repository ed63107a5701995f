"""Every use of a private name of Faust or aiokafka, and every override of their behaviour.

Both are pinned exactly. `tests/engine/test_hooks.py` holds the contract, which an upgrade must first pass.
"""
