"""The loop controller: read context, decide, guard, act, record, checkpoint."""
