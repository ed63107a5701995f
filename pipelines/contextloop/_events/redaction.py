"""Takes secrets out of text and JSON.

This runs on every event, twice, and most events hold no secret. So each rule has plain substrings that must
be present before its expression is tried. Every repetition in an expression is bounded or consumes what it
scanned, which keeps the time linear.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

from contextloop._errors import InvalidSetting
from contextloop._events.names import name_words
from contextloop._events.numbers import are_numbers

REDACTED = "[REDACTED]"

_Span = tuple[int, int]

_SECRET_ENDINGS = (
    *("password", "passwords", "passwd", "passphrase", "passcode", "secret", "secrets", "apikey"),
    *("authorization", "cookie", "cookies", "credential", "credentials"),
)
_SECRET_WORDS = frozenset({"pwd", "sig", "jwt"})
# Most keys are not secret and most tokens are, so one list names the rule and the other its exceptions.
_SECRET_KEY = re.compile(
    r"(?:api|access|secret|private|signing|encryption|license|master|account|client|auth|subscription|app"
    r"|session|ssh)key$"
)
_PLAIN_TOKEN = re.compile(
    r"(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|idempotency|cancellation"
    r"|eos|bos|pad|unk|sep|cls|mask|stop|start|end|first|last|per|max|unexpected)token$"
)
_SECRET_PASS = re.compile(
    r"(?:db|user|admin|root|smtp|mail|ftp|ssh|redis|mysql|pg|proxy|auth|key|store)pass$"
)

_NAME_HINTS = ("pass", "pwd", "secret", "token", "key", "authorization", "cookie", "credential", "sig=")
_NAME_END = re.compile(
    r"(?:pass(?:words?|wd|phrase|code)?|pwd|secrets?|token|key|authorization|cookie|credentials?|sig)"
    r"""(?:\\{0,3}["']\]?)?(?P<separator>[ \t]{0,8}(?:=>|:=|=(?!=)|:(?!:))[ \t]{0,8}|[ >])"""
)
_NAME_BACKWARDS = re.compile(r"[\w-]*")
_QUOTED_VALUE = re.compile(
    r"""[bru]?(?:"((?>(?:[^"\\\n]++|\\.)*))|'((?>(?:[^'\\\n]++|\\.)*))|\\{1,3}["']([^\\\n]*+))"""
)
_BARE_VALUE = re.compile(r"""(?>(?:[^\s"'`\\&;,<]++|[&;,](?![\w.-]{1,40}=|[\s"'&]|$))+)""")
_HEADER_VALUE = re.compile(r"""(?>(?:[^\r\n"'\\]++|(?<==)"[^"\r\n]{0,4096}+")+)""")
_REFERENCE = re.compile(
    r"\$\{?[A-Z_]+\}?|\$\{\w+\}|\$\(.*|\$?\{\{.*|\{\w*\}|<[\w -]+>|%(?:\(\w+\))?s|\*+|\?|\.{3}", re.S
)
_EXPRESSION = re.compile(
    r"[a-z_][A-Za-z_.]*+[(\[].*|[A-Za-z_.]++[(\[]\)?|[|>-].?|[(\[{].*"
    r"|(?:self|this|cls|args|os|env|process|request|settings|config|options|secrets|var)\.[A-Za-z_.]++\)*:?"
)
_VARIABLE = re.compile(r"[A-Za-z_]+\)*:?")
_ORDINARY_VALUE = re.compile(
    r"(?:none|null|nil|undefined|true|false|yes|no|str|string|bytes|int|bool|any|secretstr|await|new|not|is"
    r"|must|the|this|an?|cannot|required|missing|invalid|expired|incorrect|field|permission|access)\W*",
    re.I,
)

_WORD = r"""["']?((?<=")[^"$\n][^"\n]*+|(?<=')[^'\n]++|[^\s"'$<-][^\s"']*+)"""
"""A word of a command line, quoted or not, that is not a variable, a placeholder or the next flag."""
_PASSWORD_FLAGS = {
    " login ": (r"(?:docker|podman|buildah|skopeo|nerdctl|oras|registry|az|oc|cf) {1,8}login", "-p"),
    "twine ": ("twine upload", "-p"),
    "7z ": (r"\b7z [aextl](?= )", "-p(?! )"),
    "ipmitool": ("ipmitool", r"-p(?! \d{1,5}\b)"),
    "mosquitto_": ("mosquitto_[ps]ub", r"-p(?! \d{1,5}\b)"),
    "redis-cli": ("redis-cli", "(?:-a|--pass|auth)"),
    "valkey-cli": ("valkey-cli", "(?:-a|--pass|auth)"),
    "mongo": (r"\bmongo(?:sh|dump|restore|export|import)?(?= -| mongodb)", r"-p(?![ =]?\d++:)"),
    "mariadb": (r"\bmariadb(?:-\w{1,8})?(?= -)", "-p(?! )"),
    "sqlcmd": ("sqlcmd", "-p(?!rint)"),
    "cqlsh": ("cqlsh", "-p"),
    "ldap": (r"\bldap(?:search|add|modify|delete|passwd|whoami)", "-w"),
    "keytool": ("keytool", "-(?:src|dest)?(?:store|key)pass"),
}
"""Each program, whose name is the hint to look for, with its flag that takes a password."""
_COMMAND_KEYS = frozenset({"command", "cmd", "argv", "args"})
_FIELD_KEYS = ("element", "selector", "locator", "label", "field", "placeholder", "target")
_TYPED_KEYS = frozenset({"text", "value", "keys", "input"})
_PASSWORD_FIELD = r"pass(?:word|wd|phrase|code)|(?<![a-z])(?:pwd|pin|otp|cvv|cvc)(?![a-z])"
_NAMES_PASSWORD_FIELD = re.compile(_PASSWORD_FIELD, re.I).search
_LONGEST_FIELD = 200

# The keys are hints. Each expression is matched against lower-case text, and its one group is the secret.
_CONTEXTS = {
    "://": (
        r"://[^\s:/@\"']{0,256}+:([^\s/\"']{1,256})@",
        r"://([\w-]{20,256}+)@",
        r"hooks\.slack\.com/services/([\w/]{20,}+)",
        r"signature=([\w%+/=-]{16,}+)",
    ),
    "key=": (r"[?&]key=(?=[a-z_-]{0,64}+\d|[\w-]{24})([\w%.~+-]{12,}+)(?!/)",),
    "appid=": (r"[?&]appid=([0-9a-f]{24,}+)",),
    "auth=": (r"[?&]auth=([\w%.~+/=-]{12,}+)",),
    "pass=": (r"[?&]pass=([^\s&\"'#$<{][^\s&\"'#]*+)",),
    " set ": (
        rf"(?:configure|config) set [\w./:-]{{0,80}}?"
        rf"(?:secret_access_key|token|password|secret|api[_-]?key) +{_WORD}",
    ),
    "htpasswd -": (rf"htpasswd -[a-mo-z]{{0,4}}b[a-mo-z]{{0,4}} \S{{1,256}}+ \S{{1,128}}+ {_WORD}",),
    "--password-stdin": (rf"(?:echo(?: -n)?|printf) {_WORD}[\"']? ?\|[^\n|]{{0,200}}?--password-stdin",),
    "chpasswd": (r"echo [\"']?[\w.-]{1,64}+:([^\s\"'$][^\s\"']*+)[\"']? ?\| ?(?:sudo )?chpasswd",),
    "mysqladmin": (rf"mysqladmin[^\n|;&]{{0,200}}? password {_WORD}",),
    "sqlplus": (r"sqlplus (?:-\w{1,8} ){0,4}\w{1,64}+/([^\s@\"'$][^\s@\"']*+)",),
    "smbclient": (r"smbclient[^\n|;&]{0,200}? -u ?[\"']?[^\s%]{1,128}+%([^\s\"'$][^\s\"']*+)",),
    "vault login ": (r"vault login ([^\s\"'$<=-][^\s\"'=]*+)(?!=)",),
    " pass:": (r"-pass(?:in|out|word)? pass:([^\s\"'$][^\s\"']*+)",),
    **{
        f"{verb}(": (
            rf"(?:{_PASSWORD_FIELD})[^\n()]{{0,60}}?"
            rf"(?:\)\.{verb}\(|[\"'], ?(?=[\"'][^\n()]{{1,128}}+\)))(?=[\"']){_WORD}",
        )
        for verb in ("fill", "send_keys", "sendkeys")
    },
    "bearer ": (r"bearer +(?=[a-z._~+/-]{0,64}+\d|[\w.~+/-]{24})([\w.~+/=-]{8,}+)",),
    "curl ": (r" (?:-u ?|--user[ =])[\"']?[^\s:]{1,128}+:([^\s\"'$][^\s\"']*+)",),
    " -p": (
        r"mysql\w{0,8} [^\n|;&]{0,200}?(?<= )-p(?!rint|rune|ath|erm)[\"']?([^\s\"'$][^\s\"']*+)",
        r"sshpass -p ?[\"']?([^\s\"'$][^\s\"']*+)",
    ),
    "password '": (r"(?:with|encrypted|login) password '([^'\n]++)",),
    "identified ": (r"identified (?:with \w{1,40} )?by '([^'\n]++)",),
    "-----begin ": (r"-----begin [a-z ]{0,20}private key[a-z ]{0,8}-----((?>(?:[^-]++|-(?!----))+))",),
}
_CONTEXTS |= {
    hint: (rf"{program}[^\n|;&]{{0,200}}? {flag}(?:[ =]|(?<=-[a-z])){_WORD}",)
    for hint, (program, flag) in _PASSWORD_FLAGS.items()
}

_VENDOR_TOKEN = re.compile(
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))(?:"
    r"sk-(?=[\w-]{0,40}[A-Z0-9])[\w-]{20,}+|[sr]k_(?:live|test)_\w{16,}+|whsec_\w{20,}+"
    r"|(?:gh[pousr]|github_pat|hf|npm|gsk|shpat|dop_v1)_(?=\w{0,30}[A-Z0-9])\w{20,}+"
    r"|(?:glpat|xox[abeprs]|xapp|xai|pypi)-(?=[\w-]{0,30}[A-Z0-9])[\w-]{20,}+"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])|AIza[\w-]{30,}+|ya29\.[\w-]{20,}+"
    r"|SG\.[\w-]{20,30}+\.[\w-]{20,}+|(?<![_-])eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*+)",
    re.ASCII,
)
# Every vendor's token lies in a long unbroken word, and translating bytes finds one far faster than `re`.
_WORD_BYTES = bytes(ord("w" if chr(byte).isalnum() or chr(byte) in "_.-" else " ") for byte in range(256))
_LONG_WORD = b"w" * 20
_SHORTEST_SECRET = len("pwd=x")
_LONGEST_NAME = 64


class Redactor:
    """Replaces keys, tokens, passwords, URL credentials and private keys with `REDACTED`.

    `patterns` are further regular expressions, whose whole match is replaced; their speed is the caller's
    concern. Redacting twice gives the same result as redacting once.
    """

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._patterns = tuple(_compile(pattern) for pattern in patterns)

    def text(self, text: str) -> str:
        if len(text) >= _SHORTEST_SECRET and (spans := _secret_spans(text)):
            text = _replace(text, spans)
        for pattern in self._patterns:
            pieces = (pattern.sub(_unless_empty, piece) for piece in text.split(REDACTED))
            text = REDACTED.join(pieces)
        return text

    def value(self, value: Any) -> Any:
        """A redacted copy of decoded JSON. Whatever stands under a secret's name goes too."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return self._object(value)
        if isinstance(value, list | tuple):
            if are_numbers(value):
                return list(value)
            return [
                REDACTED if _is_secret_flag(before) and _may_be_secret(item) else self.value(item)
                for before, item in zip((None, *value), value, strict=False)
            ]
        return value

    def _object(self, fields: dict[Any, Any]) -> dict[Any, Any]:
        redacted = {}
        for key, item in fields.items():
            # Facts, headers and environment variables are all written {"name": ..., "value": ...}.
            name = fields.get("name", fields.get("key")) if key == "value" else key
            secret = isinstance(name, str) and _is_secret_name(name[-_LONGEST_NAME:]) and _may_be_secret(item)
            if key in _TYPED_KEYS and not secret and isinstance(item, str | int):
                secret = _may_be_secret(item) and _is_password_field(fields)
            if key in _COMMAND_KEYS and type(item) is list and all(type(word) is str for word in item):
                item = _without_passwords(item)
            if isinstance(key, str) and (self._patterns or len(key) >= len(_LONG_WORD)):
                key = self.text(key)
            redacted[key] = REDACTED if secret else self.text(item) if type(item) is str else self.value(item)
        return redacted


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise InvalidSetting(f"redaction pattern {pattern!r} is not a regular expression: {error}") from None


def _without_passwords(words: list[str]) -> list[str]:
    """A command that is given word by word loses what it would lose as one line."""
    spans, start, redacted = sorted(_secret_spans(" ".join(words)), reverse=True), 0, []
    for word in words:
        end, own = start + len(word), []
        while spans and spans[-1][0] < end:
            first, last = spans.pop()
            own.append((max(first - start, 0), min(last, end) - start))
        redacted.append(_replace(word, own))
        start = end + 1
    return redacted


def _unless_empty(match: re.Match[str]) -> str:
    return REDACTED if match[0] else ""


def _may_be_secret(value: object) -> bool:
    return bool(value) and value is not True


def _is_password_field(arguments: dict[Any, Any]) -> bool:
    """Whether a browser tool's arguments point to a field that is named as a password's."""
    names = (arguments.get(key) for key in _FIELD_KEYS)
    return any(isinstance(name, str) and _NAMES_PASSWORD_FIELD(name[:_LONGEST_FIELD]) for name in names)


def _is_secret_flag(item: object) -> bool:
    return isinstance(item, str) and item.startswith("--") and _is_secret_flag_name(item[:_LONGEST_NAME])


def _is_secret_flag_name(flag: str) -> bool:
    return "=" not in flag and not flag.startswith(("--no-", "--ask-")) and _is_secret_name(flag)


@lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    words = name_words(name)
    joined = "".join(words)
    if joined.endswith("token"):
        return not _PLAIN_TOKEN.search(joined)
    return bool(
        joined.endswith(_SECRET_ENDINGS)
        or _SECRET_WORDS.intersection(words[-1:])
        or _SECRET_KEY.search(joined)
        or _SECRET_PASS.search(joined)
    )


@cache
def _in_context(hint: str) -> list[re.Pattern[str]]:
    """They are compiled on first use, since a short process such as a hook needs few of them."""
    return [re.compile(pattern) for pattern in _CONTEXTS[hint]]


def _secret_spans(text: str) -> list[_Span]:
    # One byte for each character, so that positions in `lowered` are positions in `text`.
    plain = text.encode("ascii", "replace").lower()
    lowered = plain.decode()
    spans: list[_Span] = []
    if "=" in text or ":" in text or ">" in text or "--" in text:
        for hint in _NAME_HINTS:
            if hint in lowered:
                spans += _named_values(text, lowered)
                break
    for hint in _CONTEXTS:
        if hint in lowered:
            spans += [match.span(1) for pattern in _in_context(hint) for match in pattern.finditer(lowered)]
    words = plain.translate(_WORD_BYTES)
    if _LONG_WORD in words:
        spans += _vendor_tokens(text, words + b" ")
    return spans


def _vendor_tokens(text: str, words: bytes) -> list[_Span]:
    spans, end = [], 0
    while (start := words.find(_LONG_WORD, end)) >= 0:
        end = words.index(b" ", start)
        while token := _VENDOR_TOKEN.search(text, start, end):
            spans.append(token.span())
            start = token.end()
    return spans


def _named_values(text: str, lowered: str) -> Iterator[_Span]:
    """The values in `name=value`, `"name": "value"`, `--name value` and `<name>value`, for secret names."""
    position = 0
    while found := _NAME_END.search(lowered, position):
        position = found.end()
        separator = found["separator"]
        before = text[max(0, found.start() - _LONGEST_NAME) : found.start("separator")].rstrip("\\\"']")
        name = before[len(before) - _length_of_name(before) :]
        if separator == " ":
            named = (
                name.startswith("--") and _is_secret_flag_name(name) and not text.startswith("-", position)
            )
        else:
            named = _is_secret_name(name) and (separator != ">" or before.endswith("<" + name))
        if named and (value := _value_at(text, position, name.lower(), separator)):
            span, secret = value
            position = span[1]
            if secret:
                yield span


def _length_of_name(before: str) -> int:
    name = _NAME_BACKWARDS.match(before[::-1])
    return name.end() if name else 0


def _value_at(text: str, start: int, name: str, separator: str) -> tuple[_Span, bool] | None:
    """Where the value lies, and whether it is a secret and not code, prose or a reference to one."""
    if quoted := _QUOTED_VALUE.match(text, start):
        group = quoted.lastindex or 0
        return quoted.span(group), bool(quoted[group].strip()) and not _REFERENCE.fullmatch(quoted[group])
    header = name.endswith(("authorization", "cookie")) and separator.startswith(":")
    bare = (_HEADER_VALUE if header else _BARE_VALUE).match(text, start)
    if bare is None:
        return None
    value = bare[0]
    if _REFERENCE.fullmatch(value) or _ORDINARY_VALUE.fullmatch(value) or _EXPRESSION.fullmatch(value):
        # Only its first character is passed over: a call's arguments may name secrets of their own.
        return (start, start + max(1, len(value) - _LONGEST_NAME * 4)), False
    if name.endswith("pwd") and value.startswith("/"):
        return bare.span(), False
    return bare.span(), not _is_variable(value, name, separator, text[bare.end() : bare.end() + 1])


def _is_variable(value: str, name: str, separator: str, after: str) -> bool:
    if not _VARIABLE.fullmatch(value):
        return False
    in_call = after == "," or value.endswith((")", ":"))
    named_like_code = "_" in value or value.rstrip("):").lower() == name
    if separator == "=":
        return named_like_code and in_call
    if named_like_code and (in_call or "=" in separator):
        return True
    # Parsers have tokens too, and no credential is one short word.
    return name in ("token", "sig") and len(value) < len(_LONG_WORD)


def _replace(text: str, spans: list[_Span]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start > position or not pieces:
            pieces += [text[position:start], REDACTED]
        position = max(position, end)
    return "".join(pieces) + text[position:]
