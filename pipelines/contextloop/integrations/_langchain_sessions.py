"""Which run a node of a graph belongs to. Nodes share nothing but their state and configuration."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from weakref import WeakValueDictionary

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import ensure_config

from contextloop._client.client import Client
from contextloop.integrations._langchain_messages import this_turn
from contextloop.integrations._session import Options, Session, checked, name_of

_OPEN_RUNS = 4096  # No hook follows an exception, so some runs are never ended.


class Sessions:
    """The runs that are open. It is safe with threads."""

    def __init__(self, client: Client, options: Options) -> None:
        self._client = client
        self._options = options
        self._by_id: OrderedDict[str, Session] = OrderedDict()
        self._by_reply: WeakValueDictionary[str, Session] = WeakValueDictionary()
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self._by_id)

    def open(self, run_id: str | None = None) -> Session:
        thread, options = self._configured()
        session = Session(self._client, thread, options if run_id is None else {**options, "id": run_id})
        with self._lock:
            replaced = self._by_id.pop(session.id, None)
            self._by_id[session.id] = session
            if len(self._by_id) > _OPEN_RUNS:
                replaced = self._by_id.popitem(last=False)[1]
        if replaced is not None:
            replaced.leave()
        return session

    def named(self, run_id: str) -> Session:
        """An agent's run. It can be resumed in a process that did not see it start."""
        with self._lock:
            return self._by_id.get(run_id) or self.open(run_id)

    def of(self, messages: Sequence[BaseMessage]) -> Session:
        """The run of a hand-built graph, which has no place in its state for an id.

        With no thread, the run is known by the model's replies since the user's last message.
        """
        thread, options = self._configured()
        name = name_of(thread, options)
        replies = [_identity(each) for each in this_turn(messages) if isinstance(each, AIMessage)]
        with self._lock:
            known = (
                [self._by_reply.get(each) for each in replies] if name is None else [self._by_id.get(name)]
            )
            session = next((each for each in known if each and not each.ended), None)
            if session is None or session.options != options:
                session = self.open()
            if replies:
                self._by_reply[replies[0]] = session
            return session

    def replied(self, session: Session, reply: AIMessage) -> None:
        with self._lock:
            self._by_reply[_identity(reply)] = session

    def end(self, session: Session) -> None:
        with self._lock:
            if self._by_id.get(session.id) is session:
                del self._by_id[session.id]
        session.end()

    def _configured(self) -> tuple[str | None, Options]:
        configurable = ensure_config().get("configurable", {})
        return configurable.get("thread_id"), self._options | checked(configurable.get("contextloop", {}))


def _identity(reply: AIMessage) -> str:
    return " ".join(str(each) for each in (reply.id, *(call["id"] for call in reply.tool_calls)))
