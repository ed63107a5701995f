"""One partition of an app. The slow loop, `testing` and `backtest` all run this, and it does no I/O.

An event first comes to the partition of its subject, where each agent's stream gives it keys. It is dealt
with at once under the keys that live here, and the caller sends it on to the partitions of the others.
"""

import functools
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from contextloop._events import types as t
from contextloop._events.json_form import format_event
from contextloop._events.text import to_json
from contextloop._memory.stats.app_records import AppEvent, AppRow, Delivery
from contextloop._memory.stats.records import Stat
from contextloop._memory.table import Table
from contextloop._record import SECOND, Time
from contextloop.pipeline import _turn
from contextloop.pipeline._app import App
from contextloop.pipeline._statistics import declare_metrics
from contextloop.pipeline._storage import Storage
from contextloop.pipeline._streams import Agent, Event, RunningAgent

SKIP_REASONS = ("late", "over_cap", "no_agent")

_NO_APP = "this worker has no app; give the slow loop the same --app as the fast loop"
_OUR_FILES = str(Path(__file__).parents[1])


class Outcome(NamedTuple):
    onward: dict[int, AppEvent]
    """What other partitions must be sent, exactly once."""
    failed: AppEvent | None = None
    """The dead letter. It names only the agents that failed, so sending it again repeats nothing."""
    reason: str = ""


@functools.cache
def _built_in() -> App:
    declare_metrics(app := App())
    return app


def _apps(app: App | None) -> list[App]:
    return [_built_in()] if app is None else [_built_in(), app]


def event_types(app: App | None) -> frozenset[str]:
    """The types of the events that the runtime must be given, apart from `forget`."""
    return frozenset(name for each in _apps(app) for agent in each._agents.values() for name in agent.types)


class Runtime:
    """`home` gives a key's partition. `skipped` counts, by reason, the events that an agent left out."""

    def __init__(
        self,
        app: App | None,
        private: Table[AppRow],
        published: Table[Stat],
        partition: int = 0,
        partitions: int = 1,
        home: Callable[[str], int] = lambda _key: 0,
    ) -> None:
        self.skipped: Counter[str] = Counter()
        self._has_app = app is not None
        self._storage = Storage(private, published, partitions)
        self._partition = partition
        self._home = home
        self._tables = {table._id for each in _apps(app) for table in each._declared.values()}
        self._agents = {
            name: RunningAgent(agent) for each in _apps(app) for name, agent in each._agents.items()
        }
        self._by_type: dict[str, list[Delivery]] = {}
        for name, running in self._agents.items():
            for wanted in running.agent.types:
                self._by_type.setdefault(wanted, []).append(Delivery(name, None))

    def handle(self, item: AppEvent, version: int) -> Outcome:
        """Raises only if the store fails. A `forget` must be given to every partition."""
        event, time = item.event, item.time
        if isinstance(event.payload, t.Forget):
            self._storage.forget(event.subject, time, item.appended)
            return Outcome({})
        if any(self._storage.is_forgotten(each, time) for each in (event.subject, event.owner) if each):
            return Outcome({})
        deliveries = list(item.deliveries or self._by_type.get(event.type, [Delivery("", None)]))
        payload = _payload(event)
        onward: dict[int, list[Delivery]] = defaultdict(list)
        failures: list[tuple[Delivery, str]] = []
        for delivery in deliveries:  # The list grows as streams give keys.
            running, key, reason = self._agents.get(delivery.agent), delivery.key, None
            if running is None and self._has_app:
                self.skipped["no_agent"] += 1  # The app changed while the event was on its way.
            elif running is None:
                reason = _NO_APP
            elif key is None:
                try:
                    keys = running.keys(_as_seen_by(running.agent, event, payload, time))
                    deliveries += [Delivery(delivery.agent, each) for each in keys]
                except (Exception, SystemExit) as error:
                    reason = _reason(running.agent, error)
            elif (home := self._home(key)) != self._partition:
                onward[home].append(delivery)
            elif not self._storage.is_forgotten(key, time):
                turn = _turn.Turn(self._storage, key, item, version)
                reason = self._take_turn(running, turn, event, payload)
            if reason is not None:
                failures.append((delivery, reason))
        sent = {home: AppEvent(event, item.appended, each) for home, each in onward.items()}
        if not failures:
            return Outcome(sent)
        failed = AppEvent(event, item.appended, [delivery for delivery, _ in failures if delivery.agent])
        return Outcome(sent, failed, "; ".join(dict.fromkeys(reason for _, reason in failures)))

    def expire(self, row: str, record: AppRow | Stat, now: int) -> None:
        if record.expires is not None and record.expires <= now:
            self._storage.delete(row)

    def retire(self, limit: int) -> None:
        """Delete some rows of earlier definitions. With no app, which may be a mistake, it deletes none."""
        if self._has_app:
            self._storage.retire(self._tables, limit)

    def _take_turn(self, running: RunningAgent, turn: _turn.Turn, event: t.Event, payload: str) -> str | None:
        """Returns why the agent failed, if it did."""
        reason = None
        try:
            running.start()
            _turn.active.set(turn)
            running.give(turn.key, _as_seen_by(running.agent, event, payload, turn.time))
            turn.save()
        except (Exception, SystemExit) as error:
            reason = _reason(running.agent, error)
        finally:
            _turn.active.set(None)
        if turn.store_failure:
            raise turn.store_failure
        if reason is None:
            turn.commit()
            if turn.skipped:
                self.skipped.update(turn.skipped)
        return reason


def _payload(event: t.Event) -> str:
    return (
        event.payload.data if isinstance(event.payload, t.Signal) else to_json(format_event(event)["payload"])
    )


def _as_seen_by(agent: Agent, event: t.Event, payload: str, time: Time) -> Event[Any]:
    """Each agent gets a copy of its own, so that none can change what another sees."""
    try:
        decoded = agent.payloads.decode(payload)
    except msgspec.ValidationError as error:
        raise ValueError(f"the payload does not fit the agent's value_type: {error}") from None
    envelope = event.id, event.about.copy(), event.source, event.scope, event.owner, event.labels.copy()
    return Event(event.type, event.subject, decoded, time / SECOND, *envelope)


def _reason(agent: Agent, error: BaseException) -> str:
    """What went wrong, and the last line of the app's own code on the way there."""
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    theirs = [each for each in frames if not each[0].startswith(_OUR_FILES)]
    in_agent = [each for each in theirs if each[0] == theirs[0][0]]
    place = f" at {Path(in_agent[-1][0]).name}:{in_agent[-1][1]}" if in_agent else ""
    who = f"stat {agent.name.split('/')[1]}" if agent.name.startswith("stat/") else f"agent {agent.name}"
    return f"{who}{place}: {traceback.format_exception_only(error)[0].strip():.500}"
