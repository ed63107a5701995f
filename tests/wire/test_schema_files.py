import json
from pathlib import Path

import avro.name
import avro.schema
import pytest

from contextloop._wire import schema
from contextloop._wire.catalog import schema_files

SCHEMAS = Path(__file__).parents[2] / "schemas"


def test_the_committed_schemas_are_those_of_the_record_classes():
    committed = {path.name: path.read_text(encoding="utf-8") for path in SCHEMAS.iterdir()}
    assert committed == schema_files(), "run: python -m contextloop._wire.catalog schemas"


@pytest.mark.parametrize("name", schema_files())
def test_apache_avro_finds_our_canonical_form_and_a_doc_on_every_record_and_field(name):
    text = schema_files()[name]
    names = avro.name.Names()
    parsed = avro.schema.make_avsc_object(json.loads(text), names)
    # Unlike Java's and fastavro, this library leaves a logical type's long in its long form.
    assert parsed.canonical_form.replace('{"type":"long"}', '"long"') == schema.parse(text).canonical
    records = names.names.values()
    assert [record.name for record in records if not record.doc] == []
    assert [
        f"{record.name}.{field.name}" for record in records for field in record.fields if not field.doc
    ] == []
