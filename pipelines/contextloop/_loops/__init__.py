"""The two Faust apps, which wire memory to the engine."""
