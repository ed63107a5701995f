"""Events as a client writes them. As a program, it turns JSON lines into pickled records of its version."""

import pickle
import sys

from contextloop._events.json_form import decode_event
from contextloop._events.types import Event
from contextloop._wire import codec, framing
from contextloop._wire.schema import schema_of


def framed(events):
    prefix = framing.by_fingerprint(schema_of(Event).fingerprint)
    return ((event.subject, codec.encode(event, prefix)) for event in events)


if __name__ == "__main__":
    pickle.dump(list(framed(map(decode_event, sys.stdin.buffer))), sys.stdout.buffer)
