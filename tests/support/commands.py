"""Runs a command in this process."""

import json

from click.testing import CliRunner

from contextloop._cli.main import main


def run(settings, *arguments, status=0):
    result = CliRunner().invoke(main, arguments, env=settings.environment(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run_json(settings, *arguments, status=0):
    return json.loads(run(settings, *arguments, "--json", status=status).stdout)
