"""Today's code against what each release stored. `make_samples.py` makes the samples."""

import base64
import io
import json
import tarfile
from importlib.metadata import version

import avro.io
import avro.schema
import pytest
import rocksdict
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType

from contextloop._engine.progress import ProgressCodec
from contextloop._memory.stats.app_records import KEY_PREFIX, AppEvent
from contextloop._wire import codec, framing, schema
from contextloop._wire.catalog import RECORDS, USES
from contextloop._wire.records import Heartbeat
from contextloop._wire.store import Reader
from contextloop._wire.topics import ADDED_TOPICS, PROGRESS, Topic
from contextloop.pipeline import App
from contextloop.pipeline._loading import load
from contextloop.pipeline._statistics import declare_metrics
from tests.wire.make_samples import APP, SAMPLES

CLASSES = {schema.full_name(cls): cls for cls, _ in USES}


class Release:
    def __init__(self, directory):
        self.directory = directory
        lines = (directory / "topics.jsonl").read_text().splitlines()
        self.records = [
            (Topic(each["topic"]), each["key"] or "", base64.b64decode(each["value"]))
            for each in map(json.loads, lines)
        ]
        self.schemas = {key: value.decode() for topic, key, value in self.records if topic is Topic.SCHEMAS}

    def decode(self, topic, key, value):
        if topic in PROGRESS.values():
            return ProgressCodec().decode(value)
        cls = Heartbeat if key.startswith("_") else RECORDS[topic]
        cls = AppEvent if topic is Topic.OBSERVATIONS and key.startswith(KEY_PREFIX) else cls
        return Reader(cls, lambda name: schema.parse(self.schemas[framing.key_of(name)])).decode(value)


@pytest.fixture(params=sorted(SAMPLES.glob("*")), ids=lambda path: path.name)
def release(request):
    return Release(request.param)


def incompatibilities(one, other):
    """Why either schema cannot read what the other wrote, by Apache's rules."""
    pairs = [(one, other), (other, one)]
    results = [
        ReaderWriterCompatibilityChecker().get_compatibility(*map(avro.schema.parse, pair)) for pair in pairs
    ]
    return [each.messages for each in results if each.compatibility is not SchemaCompatibilityType.compatible]


def test_this_version_has_samples():
    assert (SAMPLES / version("contextloop")).is_dir(), "run: python -m tests.wire.make_samples"


def test_every_schema_reads_and_is_read_by_the_releases(release):
    stored = {avro.schema.parse(text).fullname: text for text in release.schemas.values()}
    assert len(stored) >= 9
    found = {
        name: incompatibilities(text, schema.schema_of(CLASSES[name]).text) for name, text in stored.items()
    }
    assert not any(found.values()), found


def test_the_check_catches_a_field_without_a_default_in_either_direction():
    today = schema.schema_of(Heartbeat).text
    changed = schema.definition(Heartbeat)
    changed["fields"].append({"name": "extra", "type": "long", "default": 0})
    assert not incompatibilities(today, json.dumps(changed))
    del changed["fields"][-1]["default"]
    assert incompatibilities(today, json.dumps(changed))
    assert incompatibilities(json.dumps(changed), today)


def test_every_stored_record_is_read_and_the_release_reads_it_once_rewritten(release):
    assert {topic for topic, _, _ in release.records} >= set(Topic) - ADDED_TOPICS
    for topic, key, value in release.records:
        if topic is Topic.SCHEMAS or (topic is Topic.EVENTS and not framing.is_avro(value)):
            continue
        record = release.decode(topic, key, value)
        if topic not in PROGRESS.values():
            theirs = avro.schema.parse(release.schemas[value[2:10].hex()])
            ours = avro.schema.parse(schema.schema_of(type(record)).text)
            original = avro.io.DatumReader(theirs).read(avro.io.BinaryDecoder(io.BytesIO(value[10:])))
            rewritten = avro.io.BinaryDecoder(io.BytesIO(codec.encode(record)))
            assert avro.io.DatumReader(ours, theirs).read(rewritten) == original


def test_an_unchanged_app_finds_its_rows_under_the_names_that_the_releases_gave_them():
    """A name holds a digest of the definition, and a worker deletes the rows of any other."""
    stored = {
        key.partition("\t")[0]
        for directory in SAMPLES.glob("*")
        for topic, key, _ in Release(directory).records
        if topic in (Topic.STATS, Topic.APP_TABLES) and key[0] not in "_@"
    }
    declare_metrics(built_in := App())
    assert stored == {each._id for app in (built_in, load(APP)) for each in app._declared.values()}


def test_the_stored_rocksdb_opens_and_holds_the_rows_of_its_changelogs(release, tmp_path):
    with tarfile.open(release.directory / "stores.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    rows = {}
    for current in tmp_path.rglob("CURRENT"):
        (topic,) = (topic for topic in Topic if f"{topic}-0" in current.parent.name)
        with rocksdict.Rdict(str(current.parent), rocksdict.Options(raw_mode=True)) as store:
            rows |= {(topic, key.decode()): value for key, value in store.items() if not key.startswith(b"_")}
    changelogs = {Topic.EPISODIC, Topic.SEMANTIC, Topic.PROCEDURAL, Topic.OWNERS, *PROGRESS.values()}
    changelogs |= {Topic.STATS, Topic.APP_TABLES}
    assert rows == {(t, key): value for t, key, value in release.records if t in changelogs and key[0] != "_"}
    pricing = release.decode(Topic.EPISODIC, "doc/pricing", rows[Topic.EPISODIC, "doc/pricing"])
    assert [(fact.name, fact.value) for fact in pricing.facts] == [("pro plan", '"$49"')]
