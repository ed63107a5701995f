"""The frame around the commands. None of this needs Kafka."""

import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from contextloop import Unavailable
from contextloop._cli import main, output


def invoke(*arguments, **options):
    return CliRunner().invoke(main.main, arguments, catch_exceptions=False, **options)


def python(script, **options):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, **options)


@pytest.mark.parametrize("name", main._COMMANDS)
def test_every_command_is_listed_and_has_help(name):
    assert f"\n  {name} " in invoke("--help").stdout
    result = invoke(name, "-h")
    assert result.exit_code == 0
    assert f" {name} [OPTIONS]" in result.stdout


def test_the_list_of_commands_imports_none_of_them():
    script = "import sys; from contextloop._cli.main import main; main(['-h'], standalone_mode=False); "
    modules = python(script + "print(*sys.modules)", check=True).stdout.split()
    assert not {"confluent_kafka", "rich", "contextloop._client"} & set(modules)


def test_a_command_that_lacks_its_extra_names_it():
    hide = "import sys; sys.modules.update(faust=None, rocksdict=None, aiokafka=None, uvloop=None); "
    done = python(hide + "from contextloop._cli.main import main; main(['worker', 'fast'])")
    assert done.returncode == 1
    assert "pip install 'contextloop[worker]'" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["tool"], "Did you mean 'tools'?"),
        (["context"], "Missing argument 'SUBJECT'"),
        (["context", "_heartbeat/0"], "kept for heartbeats"),
        (["context", "a", "--budget", "0"], "--budget"),
        (["context", "a", "--namespace", "a.b"], "use up to 100 letters"),
        (["tools", "--brokers", "localhost:99999"], "expected Kafka brokers as host:port"),
        (["import", "-", "--brokers", "http://127.0.0.1:8080"], "does not work through a gateway"),
        (["watch", ""], "has 0 characters"),
        (["forget", "user/*"], "not a pattern"),
        (["emit", "fact", "a", "{name: x}"], "Quote JSON for the shell"),
        (["emit", "note", "a", "--label", "red"], "expected NAME=VALUE"),
    ],
)
def test_bad_usage_exits_2(arguments, complaint):
    result = invoke(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert complaint in result.stderr


def test_an_invalid_event_names_its_field_before_any_connection():
    result = invoke("emit", "fact", "a", '{"value": 1}')
    assert (result.exit_code, result.stderr) == (
        1,
        "Error: the event is invalid: payload.name: is required\n",
    )


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(Unavailable("Kafka is away"), 1, "Error: Kafka is away\n"), (KeyboardInterrupt(), 130, "")],
)
def test_an_error_or_ctrl_c_gives_no_traceback(monkeypatch, error, status, message):
    def fail(*_arguments, **_options):
        raise error

    monkeypatch.setattr("contextloop._cli.reading.connect", fail)
    result = invoke("tools")
    assert (result.exit_code, result.stderr) == (status, message)


def test_a_table_shows_markup_and_escape_codes_as_text():
    table = click.command()(lambda: output.print_table(["[b]name"], [["[red]x[/red] :smile: \x1b[2J" * 20]]))
    assert CliRunner().invoke(table).stdout.splitlines() == ["[b]name", r"[red]x[/red] :smile: \x1b[2J" * 20]
