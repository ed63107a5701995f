"""What a release promises for ever, pinned line by line in `public.txt`.

A line may be added, or gain a field or an optional argument, and none may go. After such a change,
`python -m tests.test_public` rewrites the file. Each release leaves a copy, `public-VERSION.txt`.
"""

import asyncio
import dataclasses
import importlib
import inspect
import pkgutil
import re
import typing
from pathlib import Path
from types import SimpleNamespace

import click
import yaml

import contextloop
from contextloop import aio, pipeline, testing
from contextloop._cli.main import main
from contextloop._gateway.access import Access
from contextloop._gateway.app import create_app
from contextloop._gateway.mcp_server import mcp_server
from contextloop._gateway.services import Services
from contextloop._wire.settings import Settings
from contextloop._wire.topics import Topic

PINNED = Path(__file__).with_name("public.txt")
CHART_VALUES = Path(__file__).parents[1] / "helm/contextloop/values.yaml"
PRIVATE_TOPICS = {
    *(Topic.OBSERVATIONS, Topic.OWNERS, Topic.APP_TABLES, Topic.BUNDLES),
    *(Topic.FAST_PROGRESS, Topic.SLOW_PROGRESS),
}
HANDED_OUT = {
    *(getattr(contextloop, name) for name in ("Client", "Context", "Outcome", "Result", "Run", "Step")),
    *(getattr(contextloop, name) for name in ("Blocked", "InvalidEvent", "Task", "Verdict", "Watch")),
    aio.Run,
    aio.Watch,
    testing.Client,
    *(getattr(pipeline, name) for name in pipeline.__all__ if name != "App"),
}
"""Users get these from us, so their constructors are not promised."""
PROTOCOLS = ("__enter__", "__iter__", "__str__", "__aenter__", "__aiter__")
PROTOCOLS += ("__getitem__", "__setitem__", "__delitem__", "__contains__", "__iadd__", "__isub__")


def public_modules(package=contextloop):
    yield package
    for found in pkgutil.iter_modules(getattr(package, "__path__", ())):
        if not found.name.startswith("_"):
            yield from public_modules(importlib.import_module(f"{package.__name__}.{found.name}"))


def signature(function):
    """Names, kinds and defaults, with `**options` spelled out where a typed dict gives them."""
    parameters = []
    for each in inspect.signature(function).parameters.values():
        if typing.get_origin(each.annotation) is typing.Unpack:
            names = sorted(typing.get_args(each.annotation)[0].__optional_keys__)
            parameters += [inspect.Parameter(name, each.KEYWORD_ONLY, default=...) for name in names]
        elif each.name != "self":
            parameters.append(each.replace(annotation=each.empty))
    text = str(inspect.Signature(parameters)).replace("Ellipsis", "...")
    return text + " async" * inspect.iscoroutinefunction(function)


def class_lines(name, cls):
    if issubclass(cls, BaseException):
        yield f"{name} is a {', '.join(base.__name__ for base in cls.__bases__)}"
    elif cls not in HANDED_OUT:
        yield name + signature(cls.__init__)
    if "__dataclass_fields__" in vars(cls):
        yield f"{name} has {', '.join(field.name for field in dataclasses.fields(cls))}"
    # What overrides a framework's base class is that framework's to name.
    foreign = [base for base in cls.__mro__[:-1] if not base.__module__.startswith("contextloop")]
    for member, value in sorted(vars(cls).items()):
        if (member.startswith("_") and member not in PROTOCOLS) or any(hasattr(b, member) for b in foreign):
            continue
        if inspect.isfunction(value):
            yield f"{name}.{member}{signature(value)}"
        elif isinstance(value, property):
            yield f"{name}.{member}"


def python_lines():
    for module in public_modules():
        yield module.__name__
        for member in module.__all__:
            name, value = f"{module.__name__}.{member}", getattr(module, member)
            yield from class_lines(name, value) if inspect.isclass(value) else [name + signature(value)]
    yield f"contextloop.connect takes {', '.join(field.name for field in dataclasses.fields(Settings))}"


def attribute_lines(client):
    run = client.run()
    blocked, invalid = contextloop.Blocked(run.check("tool")), contextloop.InvalidEvent("")
    for name, instance in {
        "Client": client,
        "Run": run,
        "Watch": client.watch(),
        "Blocked": blocked,
        "InvalidEvent": invalid,
        "Controller": contextloop.Controller(client, print),
        "aio.Client": aio.Client(client),
        "aio.Run": aio.Client(client).run(),
    }.items():
        if attributes := [each for each in vars(instance) if not each.startswith("_")]:
            yield f"contextloop.{name} has {', '.join(attributes)}"


def references(value):
    if isinstance(value, dict) and "$ref" in value:
        yield value["$ref"].rpartition("/")[2]
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from references(each)


def fields(schema):
    """Those that may be left out end in `?`."""
    return ", ".join(name + "?" * (name not in schema.get("required", ())) for name in schema["properties"])


def route_lines(client):
    services = Services(SimpleNamespace(client=client), None, Access({}, "localhost"), 1, True)
    document, answers = create_app(services).openapi(), []
    for path, operations in sorted(document["paths"].items()):
        for method, operation in operations.items():
            if not operation.get("x-internal"):
                query = [each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"]
                body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
                taken = f" takes {fields(body['schema'])}" if "title" in body.get("schema", {}) else ""
                yield f"{method.upper()} {path}{'?' * bool(query)}{'&'.join(query)}{taken}"
                answers += references(operation["responses"])
    schemas = document["components"]["schemas"]
    for name in answers:  # The list grows as it is walked.
        answers += [each for each in references(schemas[name]) if each not in answers]
    for name in sorted(set(answers)):
        yield f"HTTP {name} has {', '.join(schemas[name]['properties'])}"


def mcp_lines(client):
    for tool in asyncio.run(mcp_server(client, None).list_tools()):
        yield f"MCP {tool.name}({fields(tool.input_schema)})"


def command_lines(group=main, path="contextloop"):
    """Each command's arguments and flags, with the variables that stand for them."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from command_lines(command, f"{path} {name}")
            continue
        words = [
            "/".join([*each.opts, *each.secondary_opts]) + (f"=${each.envvar}" if each.envvar else "")
            for each in command.params
        ]
        yield f"$ {path} {name} {' '.join(words)}"


def value_names(values, prefix=""):
    for name, value in values.items():
        if isinstance(value, dict) and value:
            yield from value_names(value, f"{prefix}{name}.")
        else:
            yield prefix + name


def deployment_lines():
    yield f"Topics are {', '.join(topic for topic in Topic if topic not in PRIVATE_TOPICS)}"
    for name, value in yaml.safe_load(CHART_VALUES.read_text()).items():
        names = ", ".join(value_names(value)) if isinstance(value, dict) else ""
        yield f"Chart {name}{' has ' * bool(names)}{names}"


def surface():
    with testing.connect() as client:
        return [
            *python_lines(),
            *attribute_lines(client),
            *route_lines(client),
            *mcp_lines(client),
            *command_lines(),
            *deployment_lines(),
        ]


def test_the_public_surface_is_the_pinned_one():
    assert surface() == PINNED.read_text().splitlines()


def test_every_line_of_a_release_is_still_there_or_has_only_grown():
    def parts(line):
        return re.findall(r"[^\s,()&?]+", line)

    def holds(line, released):
        rest = iter(parts(line))
        return parts(line)[:1] == parts(released)[:1] and all(part in rest for part in parts(released))

    today = PINNED.read_text().splitlines()
    released = [line for file in PINNED.parent.glob("public-*.txt") for line in file.read_text().splitlines()]
    assert released and not holds("f(a, c)", "f(a, b)")
    assert [
        line for line in released if line not in today and not any(holds(each, line) for each in today)
    ] == []


def test_the_asyncio_client_has_every_call_of_the_plain_one():
    for name in ("Client", "Run", "Watch"):
        plain, twin = (
            {each for each in vars(getattr(module, name)) if not each.startswith("_")}
            for module in (contextloop, aio)
        )
        assert twin == plain


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n")
