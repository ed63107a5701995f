"""The files in `outputs` are what the real tools printed, with the paths and links replaced."""

import random
from pathlib import Path

import pytest

from contextloop._events import limits
from contextloop._events.text import cut
from contextloop._memory.calls.causes import cause_line, names_an_error, with_cause_kept

OUTPUTS = Path(__file__).with_name("outputs")
CAUSES = {
    "go_make": "cart/sum.go:2:25: undefined: taxRate",
    "go_make_test": "sum_test.go:4: Sum() = 1, want 2",
    "go_nopkg": "cart/sum.go:2:8: no required module provides package",
    "go_panic": "panic: runtime error: index out of range",
    "go_test_build": "cart/sum_test.go:3:33: too many arguments in call to Sum",
    "go_test_v": "sum_test.go:4: Sum() = 1, want 2",
    "go_unused": 'cart/sum.go:2:8: "sort" imported and not used',
    "go_vet": "cart/sum.go:3:30: fmt.Printf format %d has arg",
    "java_javac": "src/main/java/shop/Cart.java:1: error: cannot find symbol; symbol: variable taxRate",
    "java_mvn_compile": "/srv/shop/src/main/java/shop/Cart.java:[1,60] cannot find symbol; symbol: variable",
    "java_mvn_test": "java.lang.AssertionError: expected:<2> but was:<1>",
    "java_run": 'java.lang.NumberFormatException: For input string: "x"',
    "rs_panic": "called `Result::unwrap()` on an `Err` value",
    "rs_test": "assertion `left == right` failed",
    "rs_types": "error[E0308]: mismatched types",
    "rs_undefined": "error[E0425]: cannot find value `tax_rate` in this scope",
    "ts_eslint": "1:10 error 'b' is assigned a value but never used",
    "ts_jest": "expect(received).toBe(expected)",
    "ts_jest_mod": "Cannot find module 'left-padd'",
    "ts_mocha": "AssertionError [ERR_ASSERTION]: Expected values to be strictly equal",
    "ts_node": "TypeError: Cannot read properties of undefined (reading 'b')",
    "ts_node_mod": "Error: Cannot find module 'left-padd'",
    "ts_nodetest": "Expected values to be strictly equal",
    "ts_noscript": 'npm error Missing script: "nope"',
    "ts_npm": "bad.ts(1,7): error TS2322: Type 'string' is not assignable to type 'number'.",
    "ts_pretty": "bad.ts:1:7 - error TS2322: Type 'string' is not assignable to type 'number'.",
    "ts_vitest": "AssertionError: expected 2 to be 3",
}
DRESSINGS = {
    "bare": lambda output: output,
    "crlf": lambda output: "\ufeff" + output.replace("\n", "\r\n"),
    "exit code": lambda output: f"Exit code 1\n{output}",
    "tags": lambda output: f"<returncode>1</returncode>\n<output>\n{output}</output>",
    "task runner": lambda output: "".join(
        f"[ci:all] {line}\n" for line in ["$ ./check", *output.split("\n"), "ERROR task failed"]
    ),
}


@pytest.mark.parametrize("name", CAUSES)
def test_the_cause_is_found_in_real_output_however_it_is_wrapped(name):
    output = (OUTPUTS / f"{name}.txt").read_text()
    for dressing, dress in DRESSINGS.items():
        assert cause_line(dress(output)).startswith(CAUSES[name]), dressing
        assert names_an_error(dress(output)), dressing


@pytest.mark.parametrize(
    ("error", "line"),
    [
        ("<tool_use_error>File does not exist.</tool_use_error>", "File does not exist."),
        ('Found 2 matches.\nString: t.Errorf("error: %v", err)\nreturn', "Found 2 matches."),
        (
            'a.go:3:2: Unchecked value (errcheck)\n\tlog("error: x")\n\t^',
            "a.go:3:2: Unchecked value (errcheck)",
        ),
        (
            "make: *** No rule to make target 'lint'.",
            "make: *** No rule to make target 'lint'.",
        ),
        ("./run\nsh: jq: not found\nmake: *** [all] Error 127", "sh: jq: not found"),
        ("def test():\n>   assert 1 == 2\nE   assert 1 == 2\n\n1 failed", "assert 1 == 2"),
        ('Traceback (most recent call last):\n  File "a.py"\n    f()\nKeyError: 7', "KeyError: 7"),
        ('{\n  "error": {\n    "message": "No such key"\n  }\n}', "No such key"),
        ("# .\nno Go files in /srv/shop\nFAIL\t. [setup failed]\nFAIL", "no Go files in /srv/shop"),
        ("<html>\n<title>404 Not Found</title>\n</html>", "404 Not Found"),
        ("<error><message>No such key</message></error>", "No such key"),
        ("--- FAIL: TestA (0s)\n    a_test.go:9: \n        \tError:  \tShould be true\n", "Should be true"),
    ],
)
def test_the_cause_is_not_a_wrapper_a_runner_or_quoted_source(error, line):
    assert (cause_line(error), names_an_error(error)) == (line, True)


@pytest.mark.parametrize(
    "output",
    [
        "",
        "name: shop\npassword: hunter2",
        "cart.go:12: total := 0\ncart.go:14:\ttotal++",
        "[lint] $ cat names\nAnn Lee\n[lint] ERROR task failed",
        'func main() {\n\treturn errors.New("cannot go on")\n}',
        "<returncode>1</returncode>\n<output>\n</output>",
    ],
)
def test_plain_output_names_no_error(output):
    assert not names_an_error(output)


def test_a_cause_in_the_middle_of_long_output_survives_admission():
    chatter = "2026/01/14 started a worker\n" * 200
    output = chatter + (OUTPUTS / "rs_test.txt").read_text() + chatter
    assert cause_line(cut(output, limits.ERROR_CHARS)) != CAUSES["rs_test"]
    assert cause_line(cut(with_cause_kept(output), limits.ERROR_CHARS)) == CAUSES["rs_test"]
    assert with_cause_kept(chatter) == chatter


def test_any_text_gives_one_bounded_line():
    rng = random.Random(16)
    pieces = [line for path in sorted(OUTPUTS.iterdir()) for line in path.read_text().split("\n")]
    pieces += ["\x00", "\ud800", "\r", "<output>", "x" * 5_000, " " * 5_000, "^"]
    for _ in range(200):
        text = "".join(rng.choice(pieces) + rng.choice(["", "\n"]) for _ in range(rng.randrange(1, 40)))
        line = cause_line(text)
        assert len(line.encode().decode()) <= 1_000
        assert "\n" not in line
