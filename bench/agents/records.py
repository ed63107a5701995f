"""What is kept of each run: a line of JSON, in a file for each session."""

from pathlib import Path
from typing import Any

import msgspec

SCRIPTED = "scripted"


class Call(msgspec.Struct):
    tool: str
    arguments: dict[str, Any]
    ok: bool
    output: str
    code: str | None = None
    told: str = ""


class Seat(msgspec.Struct, frozen=True):
    """Which session a run belongs to."""

    arm: str
    stage: str
    agent: int
    seed: int = 0
    model: str = ""

    def path(self, folder: Path) -> Path:
        return folder / f"{self.arm}-{self.stage}-{self.agent}.jsonl"


class Record(msgspec.Struct):
    seat: Seat
    task: str
    kind: str
    goal: str
    tools: list[str]
    told: str = ""
    calls: list[Call] = []
    answer: str = ""
    success: bool = False
    pair: str | None = None

    @property
    def all_told(self) -> str:
        return "\n".join(filter(None, [self.told, *(call.told for call in self.calls)]))


def save(record: Record, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with record.seat.path(folder).open("ab") as file:
        file.write(msgspec.json.encode(record) + b"\n")


def load(*paths: Path) -> list[Record]:
    """The runs in these files, in order. A file that does not exist has none."""
    decoder = msgspec.json.Decoder(Record)
    return [record for path in paths if path.exists() for record in decoder.decode_lines(path.read_bytes())]
