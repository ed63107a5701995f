import pytest

from contextloop._memory.calls import error_kind, error_template, mask, shortened
from contextloop._memory.calls.error_lines import uncut_error_line

TRACEBACK = """starting
Traceback (most recent call last):
  File "a.py", line 1, in <module>
KeyError: 'a'

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "a.py", line 3, in <module>
    raise error
shop.DoesNotExist: no order
cleaning up"""


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ("", ""),
        (TRACEBACK, "shop.DoesNotExist: no order"),
        (TRACEBACK.replace("\n", "\r\n"), "shop.DoesNotExist: no order"),
        ("def test():\n\x1b[31mE   AssertionError: 1 != 2\x1b[0m\n== 1 failed ==", "AssertionError: 1 != 2"),
        (
            'Exception in thread "main" java.lang.RuntimeException: wrapped\n\tat A.main(A.java:3)\n'
            "Caused by: java.io.IOException: disk full\n\t... 1 more",
            "java.io.IOException: disk full",
        ),
        ("/a.js:1\nx.y\n ^\n\nTypeError: x is undefined\n    at f (/a.js:1:3)", "TypeError: x is undefined"),
        ("working\npanic: index out of range\n\ngoroutine 1 [running]:", "panic: index out of range"),
        ("Compiling a\nerror[E0425]: cannot find value\nerror: aborting", "error[E0425]: cannot find value"),
        ("cut: invalid option -- 'x'\nTry 'cut --help'.", "cut: invalid option -- 'x'"),
        ('ERROR:  relation "a" does not exist\nLINE 1: select', 'ERROR: relation "a" does not exist'),
        ('{\n "error": {"code": 7, "message": "No \\"a\\" caf\\u00e9"}}', 'No "a" café'),
        ('{"errors": [{"title": "Bad card"}], "trace": "cut sh', "Bad card"),
        ("Error code: 429 - {'error': {'message': 'Slow down'}}", "Error code: 429 - Slow down"),
        ("<html>\n<head><title>502 Bad Gateway</title></head>", "502 Bad Gateway"),
        ("Starte\nFehler: Datei fehlt\nEnde", "Fehler: Datei fehlt"),
        ("ok\n" * 100_000 + "fatal: bad object", "fatal: bad object"),
    ],
    ids=lambda text: text[:20],
)
def test_the_line_that_names_the_error(output, line):
    assert shortened(uncut_error_line(output)) == line


# Templates are stored: a change to any of these splits an error class from its history.
GOLDEN = {
    "Unknown column 'a.b' in 'field list'": "Unknown column <name> in <name>",
    "Table 'shop.users' doesn't exist": "Table <name> doesn't exist",
    "syntax error near 'a = 'x' AND b = smith' at line 1": "syntax error near <name> at line <n>",
    "unexpected token `|'": "unexpected token <name>",
    'never closed "alice smith': "never closed <name>",
    "no such table: orders": "no such table: <name>",
    "total is $1,204.50, but paid -3 in 12ms": "total is <n>, but paid <n> in <n>",
    "flight HAT030 not available on 2024-05-13T10:00:00Z": "flight <name> not available on <n>",
    "Order #W123 of john_doe is 550e8400-e29b-41d4-a716-446655440000": "Order <name> of <name> is <name>",
    "User Alice Smith not found": "User <name> not found",
    "Unknown customer: José Müller": "Unknown customer: <name>",
    "Alice Smith has no account": "<name> has no account",
    "mail to alice.b+c@example.com bounced.": "mail to <email> bounced.",
    "GET https://example.com/u/alice?x=1 failed": "GET <url> failed",
    r"cannot open /home/alice/a.txt or C:\Users\alice": "cannot open <path> or <path>",
    "dial 10.0.0.7:5432 on db.example.com": "dial <n> on <name>",
    "Key (email)=(alice smith) already exists": "Key (email)=<name> already exists",
    "level=warn user=alice took=3s": "level=<name> user=<name> took=<n>",
    "rejected {name: alice, tags: {a: b}} twice": "rejected <name> twice",
    "no such users [alice, bob]": "no such users [<name>]",
    "ids 1, 2, 3 are gone": "ids <n> are gone",
    "HTTP 404 for order 404": "HTTP 404 for order <n>",
    "ORA-00942: table or view does not exist": "ORA-00942: table or view does not exist",
    "django.db.OperationalError: Connection Refused": "django.db.OperationalError: Connection Refused",
    "Fichier « budget » introuvable": "Fichier <name> introuvable",
    "пользователь Иван не найден": "пользователь <name> не найден",
    "订单12345不存在": "订单<n>不存在",
    "pool  exhausted": "pool exhausted",
}


@pytest.mark.parametrize(("line", "template"), GOLDEN.items())
def test_templates_stay_as_they_are_stored(line, template):
    assert mask(line) == template
    assert mask(template) == template


def test_an_argument_is_masked_even_where_it_reads_as_prose():
    arguments = {"who": [{"name": "Alice"}], "city": "new york"}
    assert error_template("Alice has no address in New York", arguments) == "<name> has no address in <name>"


def test_a_long_value_changes_neither_the_class_nor_the_end_of_the_line():
    short, long = (f"syntax error near '{'word ' * count}' at line 1" for count in (1, 100))
    assert error_template(long, {}) == error_template(short, {}) == mask(shortened(uncut_error_line(long)))


def test_output_that_names_no_error_is_not_published():
    assert error_template("dear alice\nyour results are in", {"command": "cat letter; false"}) == ""


@pytest.mark.parametrize(
    ("code", "error", "kind"),
    [
        ("503", "", "unavailable"),
        ("UNAVAILABLE", "", "unavailable"),
        ("DEADLINE_EXCEEDED", "", "unavailable"),
        ("ConnectionError", "boom", "unavailable"),
        ("TimeoutError", "", "unavailable"),
        ("ETIMEDOUT", "", "unavailable"),
        (None, "timeout", "unavailable"),
        (None, "HTTP 500", "unavailable"),
        (None, "503 Service Unavailable", "unavailable"),
        (None, "payments returned 502", "unavailable"),
        ("7", "curl: (7) Failed to connect to db port 80: Connection refused", "unavailable"),
        (None, '{"error": {"type": "overloaded_error", "message": "Overloaded"}}', "unavailable"),
        (None, "服务不可用", "unavailable"),
        ("429", "", "throttled"),
        ("403", "API rate limit exceeded", "throttled"),
        (None, "ThrottlingException: Rate exceeded", "throttled"),
        ("401", "", "denied"),
        ("1", "rm: cannot remove 'a': Permission denied", "denied"),
        ("404", "the upstream timed out last week", "rejected"),
        ("501", "", "rejected"),
        (None, "order 503 not found", "rejected"),
        (None, "Error: 500 items is too many", "rejected"),
        (None, "flight not available; the seat is unavailable", "rejected"),
        (None, "Unknown column 'timed_out'", "rejected"),
        (None, "TypeError: unexpected keyword argument timeout", "rejected"),
        ("timeout", "Command timed out", "rejected"),
        ("1", "", "rejected"),
    ],
)
def test_error_kinds(code, error, kind):
    assert error_kind(code, error) == kind
