"""What the last 100 runs with one intent did."""

from collections import Counter

from contextloop._memory.semantic.caps import INTENT_RUNS
from contextloop._memory.semantic.records import Chain, IntentDelta, IntentStats
from contextloop._memory.semantic.windows import tally


def merge(stats: IntentStats, delta: IntentDelta) -> None:
    """A run that ends again, after a resume, replaces its earlier outcome."""
    by_time = sorted(stats.runs + delta.runs, key=lambda outcome: outcome.time)
    newest = {outcome.run: outcome for outcome in by_time}
    stats.runs = [outcome for outcome in by_time if newest[outcome.run] is outcome][-INTENT_RUNS:]


def summarise(stats: IntentStats) -> str:
    """Work out the figures that follow from the runs, and return the summary."""
    stats.successes = sum(outcome.ok for outcome in stats.runs)
    chains = Counter(tuple(outcome.chain) for outcome in stats.runs if outcome.ok and outcome.chain)
    stats.chains = [Chain(list(chain), runs) for chain, runs in chains.most_common(3)]
    stats.failing = tally(operation for outcome in stats.runs for operation in outcome.failed)
    parts = [f"Last {len(stats.runs)} {stats.intent} runs: {stats.successes} succeeded"]
    parts += [
        f"{chain.runs} by {' > '.join(chain.operations)}" for chain in stats.chains[:1] if chain.runs > 1
    ]
    parts += [f"{failing.name} failed in {failing.count}" for failing in stats.failing[:1]]
    return "; ".join(parts) + "."
