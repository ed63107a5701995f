"""Names the verb of an SQL statement, and tells whether the statement only reads.

Failed statements are often not valid in any dialect, so this reads tokens and builds no syntax tree.
"""

import re

from contextloop._memory.calls.vocabulary import word_set

_LONGEST_STATEMENT = 32_768

_NOT_CODE = re.compile(r"""'[^']*+'?|"[^"]*+"?|`[^`]*+`?|--[^\n]*+|/\*(?>(?:[^*]++|\*(?!/))*)(?:\*/)?""")
_OPENING = re.compile(r"[\s(;]*+([A-Za-z]++)(?![\d_])((?:\s++[A-Za-z]++){0,4})")
_WORD_BYTES = bytes(byte if chr(byte).isalnum() or chr(byte) in "_." else ord(" ") for byte in range(256))
_WRITING_WORDS = word_set(
    "alter call create delete drop grant insert into merge nextval pg_cancel_backend pg_terminate_backend "
    "setval truncate update"
)
_SECOND_STATEMENT = re.compile(r";\s*+(?!select|show|desc|explain)\S")
_CLAUSE = re.compile(
    r"\s*+(?:select\b.{0,2000}?(?:\bfrom\b|[*(;])|select \d"
    r"|with \w+ as\b|insert into|delete from|update \S+ set)",
    re.DOTALL,
)

_READING_VERBS = frozenset({"SELECT", "SHOW", "DESCRIBE", "EXPLAIN", "VALUES"})
_VERBS_WITH_OBJECT = frozenset({"SHOW", "CREATE", "ALTER", "DROP"})
_OTHER_VERBS = word_set(
    "ANALYZE BEGIN CALL COMMIT COPY DELETE EXEC GRANT INSERT MERGE PRAGMA REPLACE REVOKE ROLLBACK SET "
    "TRUNCATE UPDATE USE VACUUM"
)
_VERBS = _READING_VERBS | _VERBS_WITH_OBJECT | _OTHER_VERBS
_SYNONYMS = {"DESC": "DESCRIBE", "WITH": "SELECT", "SHOW COLUMNS": "DESCRIBE", "SHOW FIELDS": "DESCRIBE"}
_OBJECTS = word_set(
    "COLUMNS CREATE DATABASE DATABASES FIELDS FUNCTION GRANTS INDEX INDEXES KEYS PROCEDURE PROCESSLIST ROLE "
    "SCHEMA SCHEMAS SEQUENCE STATUS TABLE TABLES TRIGGER USER VARIABLES VIEW WARNINGS"
)


def describe(statement: str) -> tuple[str, bool, bool]:
    """The verb (empty if there is none), whether it only reads, and whether it could not be English."""
    code = statement[:_LONGEST_STATEMENT]
    if "'" in code or '"' in code or "`" in code or "--" in code or "/*" in code:
        code = _NOT_CODE.sub(" ? ", code)
    code = code.lstrip("? \t\r\n")
    opening = _OPENING.match(code)
    if opening is None:
        return "", False, False
    verb = _SYNONYMS.get(opening[1].upper(), opening[1].upper())
    if verb not in _VERBS:
        return "", False, False
    lowered = code.lower()
    unmistakable = opening[1].isupper() or bool(_CLAUSE.match(lowered))
    # `SHOW CREATE TABLE` holds a writing word, so a lone SHOW is not searched.
    reads = (verb == "SHOW" and ";" not in lowered.rstrip("; \n")) or (
        verb in _READING_VERBS and not _may_write(lowered)
    )
    if verb in _VERBS_WITH_OBJECT:
        target = next((word for word in opening[2].upper().split() if word in _OBJECTS), "")
        verb = f"{verb} {target}".rstrip()
    return _SYNONYMS.get(verb, verb), reads and len(statement) <= _LONGEST_STATEMENT, unmistakable


def _may_write(code: str) -> bool:
    words = code.encode("ascii", "replace").translate(_WORD_BYTES).decode().split()
    return not _WRITING_WORDS.isdisjoint(words) or (";" in code and bool(_SECOND_STATEMENT.search(code)))
