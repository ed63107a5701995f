from contextloop import Recall
from tests.support import fleet
from tests.support.kafka import wait_until
from tests.support.recall import finish_run, found, said, write


def test_recall_follows_the_topics_and_survives_a_restart(brokers, tmp_path):
    recall = Recall(directory=tmp_path / "index")
    with fleet.running_loops(brokers, tmp_path) as settings, fleet.connect(settings) as writer:
        write(writer, "doc/office", "address", "Harbour Street, Lisbon")
        assert found(writer, "Lisbon") == ["doc/office"], "a client recalls its own writes at once"

        with fleet.connect(settings, recall=recall) as reader:
            finish_run(writer, "1", "booked a trip to zanzibar", owner="user/alice")
            writer.emit(
                "playbook", "runbook/a", {"when": {"incident": "disk_full"}, "advice": "Prune images."}
            )
            wait_until(lambda: found(reader, "zanzibar", owner="user/alice") == ["run/1"], "the run")
            wait_until(lambda: "Prune" in said(reader, "the disk is full"), "the playbook")
            write(writer, "doc/office", "address", "We are fully remote")
            wait_until(lambda: "remote" in said(reader, "office address"), "the update")
            assert found(reader, "Lisbon") == []

        writer.forget("user/alice")
        fleet.settle(writer)
        with fleet.connect(settings, recall=recall) as reader:
            assert found(reader, "zanzibar", owner="*") == []
            assert "remote" in said(reader, "office address")
    assert b"zanzibar" not in (tmp_path / "index/recall.sqlite").read_bytes()
