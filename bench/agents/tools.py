"""What all tools share: how one is described, called and answered."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jsonschema

OUTPUT_CHARACTERS = 4000
TEXT = {"type": "string"}


@dataclass(frozen=True)
class Result:
    ok: bool
    output: str
    code: str | None = None


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    function: Callable[..., Result]

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}

    def call(self, arguments: dict[str, Any]) -> Result:
        try:
            jsonschema.validate(arguments, self.parameters)
        except jsonschema.ValidationError as error:
            return Result(False, f"invalid arguments: {error.message}")
        result = self.function(**arguments)
        if len(result.output) > OUTPUT_CHARACTERS:
            return Result(result.ok, result.output[:OUTPUT_CHARACTERS] + "\n[cut]", result.code)
        return result


def parameters(required: dict[str, Any], optional: dict[str, Any] | None = None) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": required | (optional or {}),
        "required": list(required),
        "additionalProperties": False,
    }
