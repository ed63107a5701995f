import pytest

from contextloop._memory.calls import classify

READS, MAY_WRITE = True, False


@pytest.mark.parametrize(
    ("command", "program", "reads"),
    [
        ("pytest -x tests/", "pytest", MAY_WRITE),
        ("cd /repo && FOO=1 timeout 30s .venv/bin/pytest", "pytest", MAY_WRITE),
        ("python3.11 -m pytest", "python -m pytest", MAY_WRITE),
        ("cat <<'EOF' > a.py\nrm -rf x; it's\nEOF\npython a.py", "python", MAY_WRITE),
        ("cat > a.py <<EOF\nprint(1)\nEOF", "cat >", MAY_WRITE),
        ("# look\r\ngrep -rn 'a > b; rm' . 2>/dev/null | head -5", "grep", READS),
        ("cd src && ls -la 2>&1", "ls", READS),
        ("cd src", "cd", MAY_WRITE),
        ("sleep 5", "sleep", MAY_WRITE),
        ("grep a b > c", "grep", MAY_WRITE),
        ("ls | xargs rm", "ls", MAY_WRITE),
        ('echo "$(rm a)"', "echo", MAY_WRITE),
        ("sed -n '1,5p' a", "sed", READS),
        ("sed -i.bak s/a/b/ a", "sed -i", MAY_WRITE),
        ("find . -name '*.pyc'", "find", READS),
        ("find . -name '*.pyc' -delete", "find", MAY_WRITE),
        ("git -C repo status", "git status", READS),
        ("git push origin main", "git push", MAY_WRITE),
        ("sudo kubectl -n prod get pods", "kubectl get", READS),
        ("go get example.com/x", "go get", MAY_WRITE),
        ("curl -s localhost/health", "curl", READS),
        ("curl -sX POST localhost/jobs", "curl", MAY_WRITE),
        ("./bin/test sympy/core", "test", MAY_WRITE),
        ("ls 'unbalanced", "ls", READS),
        (["bash", "-lc", "rg todo"], "rg", READS),
        (["git", "commit", "-m", "a; b"], "git commit", MAY_WRITE),
    ],
)
def test_shell_commands(command, program, reads):
    assert classify("bash", {"command": command}) == (f"bash:{program}", reads)


@pytest.mark.parametrize(
    ("query", "verb", "reads"),
    [
        ("select * from t where note = 'delete me';", "SELECT", READS),
        ("-- why\n/* how */ (SELECT 1)", "SELECT", READS),
        ("WITH a AS (SELECT 1) SELECT * FROM a", "SELECT", READS),
        ("WITH a AS (DELETE FROM t RETURNING *) SELECT * FROM a", "SELECT", MAY_WRITE),
        ("SELECT 1; DROP TABLE t", "SELECT", MAY_WRITE),
        ("SELECT * INTO b FROM a", "SELECT", MAY_WRITE),
        ("show full tables", "SHOW TABLES", READS),
        ("SHOW CREATE TABLE t", "SHOW CREATE", READS),
        ("desc t", "DESCRIBE", READS),
        ("SHOW COLUMNS FROM t", "DESCRIBE", READS),
        ("CREATE OR REPLACE VIEW v AS SELECT 1", "CREATE VIEW", MAY_WRITE),
        ("update t set a = 1", "UPDATE", MAY_WRITE),
    ],
)
def test_sql_statements(query, verb, reads):
    assert classify("sql", {"query": query}) == (f"sql:{verb}", reads)


@pytest.mark.parametrize(
    ("tool", "arguments", "reads"),
    [
        ("web_search", {"query": "update on Alice's order"}, READS),
        ("get_order", {"id": 7}, READS),
        ("mcp__github__listIssues", None, READS),
        ("get_or_create_user", {}, MAY_WRITE),
        ("refund", [1, 2], MAY_WRITE),
        ("http", {"method": "get", "url": "/a"}, READS),
        ("fetch", {"method": "POST", "url": "/a"}, MAY_WRITE),
        ("bash", {"command": "Sorry, Alice, that failed."}, MAY_WRITE),
        ("bash", {"command": 7}, MAY_WRITE),
    ],
)
def test_other_calls_are_named_by_their_tool_alone(tool, arguments, reads):
    assert classify(tool, arguments) == (tool, reads)
