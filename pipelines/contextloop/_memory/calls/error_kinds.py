"""Sorts a failure into one of four kinds. Only `unavailable` is an outage, so doubt means `rejected`."""

import re

from contextloop._events.types import ErrorKind
from contextloop._memory.calls.error_lines import uncut_error_line
from contextloop._memory.calls.masks import without_quotes
from contextloop._memory.calls.memo import memoised

_STATUS_KINDS: dict[str, ErrorKind] = {
    **dict.fromkeys(("401", "403", "407"), "denied"),
    "429": "throttled",
    "408": "unavailable",
    **dict.fromkeys(("501", "505"), "rejected"),
}
_STATUS = re.compile(r"[45]\d\d")
_STATUS_IN_TEXT = re.compile(
    r"(?:\b(?:http(?:/[\d.]+)?|status|code|error|returned|responded with|response|got)[ :=(\[]{1,3}|^)"
    r"([45]\d\d)(?=$|[:,)\]]|\.(?!\d)| (?:[-(]|client|server|from|for|on|while|when|error))"
)
_SEPARATORS = re.compile(r"[_-]")
_TEXT_KINDS: tuple[tuple[ErrorKind, re.Pattern[str]], ...] = (
    # The fault of this one command or statement, though it reads like an outage.
    (
        "rejected",
        re.compile(r"command\b.*\btimed out|(?:statement|lock wait) timeout|timeoutexpired|^assert"),
    ),
    (
        "throttled",
        re.compile(
            r"rate ?limit|too ?many ?requests|throttl|quota ?exceeded|exceeded.{0,30}quota"
            r"|resource ?exhausted|slow ?down|request ?limit"
            r"|zu viele anfragen|trop de requêtes|demasiadas solicitudes|请求过于频繁"
        ),
    ),
    (
        "denied",
        re.compile(
            r"(?:permission|access|command) ?(?:is )?denied|unauthori[sz]ed|unauthenticated|forbidden"
            r"|not authori[sz]ed|operation not permitted|permissionerror"
            r"|authentication ?(?:failed|required|error)"
            r"|(?:invalid|incorrect|expired|bad) ?(?:api ?key|access ?token|credentials)"
            r"|token (?:has )?expired|insufficient (?:permission|privilege|scope)|\beacces\b|\beperm\b"
            r"|zugriff verweigert|keine berechtigung|accès refusé|acceso denegado|permiso denegado"
            r"|权限不足|拒绝访问"
        ),
    ),
    (
        "unavailable",
        re.compile(
            r"(?:service|server|backend|upstream|database|api|endpoint|host|system|temporarily) ?"
            r"(?:is )?(?:currently )?(?:unavailable|not available|down\b|unreachable|overloaded)"
            r"|(?:^|code = |statuscode\.)(?:unavailable|overloaded|timeout|internal)\b(?! [a-z])"
            r"|\be?timed ?out|(?:connect(?:ion)?|read|request|gateway|socket|i/o|upstream) ?time ?out"
            r"|timeout ?(?:error|exception|after|of|exceeded|expired|while)|deadline ?exceeded|bad gateway"
            r"|internal ?server ?error|overloaded ?error|connect(?:ion)? ?(?:error|exception|refused|reset"
            r"|aborted|closed|failed|lost)|(?:not|n't|unable to|failed to) (?:connect|resolve host)"
            r"|lost connection|gone away|too many (?:connections|clients)|no healthy upstream"
            r"|no route to host|network is unreachable|name resolution|name or service not known"
            r"|socket hang up|no such host|nodename nor servname|getaddrinfo|network ?error|fetch failed"
            # A connection that was dropped, in the words of the common clients.
            r"|(?:server|remote|peer|client|socket|stream) ?(?:has |was )?disconnected"
            r"|remote ?protocol ?error"
            r"|(?:connection|socket|stream|transport|channel) (?:to \S+ )?(?:was |is |has been )?"
            r"(?:unexpectedly |forcibly )?(?:closed|closing|dropped|broken|terminated|interrupted|reset|lost)"
            r"|(?:closed|dropped|reset|terminating) (?:the )?connection|other side closed|remote end hung up"
            r"|^(?:http\w+\.)?(?:read|write)error:?$|http(?:x|core)\.(?:read|write)error|(?:pool|write)timeout"
            r"|incomplete ?(?:chunked )?read\b|chunkedencodingerror|empty reply from server|premature close"
            r"|brokenpipeerror|\bepipe\b|\bgoaway\b|eof occurred in violation|ssl.{0,40}\beof\b|ssleoferror"
            r"|(?:^|: )(?:unexpected )?eof$|(?:failure|error) (?:when )?receiving data"
            r"|\be(?:conn(?:refused|reset|aborted)|hostunreach|netunreach|notfound|ai again)\b"
            r"|dienst nicht verfügbar|zeitüberschreitung|service indisponible|servicio no disponible"
            r"|сервис недоступен|服务不可用|连接超时|タイムアウト"
        ),
    ),
)
_MAY_PASS = re.compile(
    r"not (?:yet|ready|finished|completed?\b)|\byet\b|in progress|still \w+ing"
    r"|(?:is|status:?) (?:pending|running|queued)"
    r"|(?:try|retry)(?: again)? (?:later|in|after|shortly)|please (?:wait|retry)|\bbusy\b|is locked|deadlock"
    r"|lock wait|could not get lock|serializ\w+ (?:failure|access)|temporar(?:y|ily)\b|transient"
    r"|(?:check|come|call|poll) (?:back|again)|try again (?:soon|momentarily)|\bwait (?:\d|a |until|for|and)"
    r"|\b(?:being|currently) (?:generat|process|creat|prepar|provision|buil|index|updat|deploy|upload|us)\w+"
    r"|\b(?:starting|warming|spinning|booting) up"
    r"|\b(?:is|are) (?:starting|loading|initiali[sz]ing|restarting)"
    r"|is (?:processing|provisioning|building|shutting down|in recovery)"
    r"|(?:under|for) maintenance"
    r"|(?:in use|used|held|locked) by (?:an)?other|another [\w ]{0,30}(?:running|holds)|already running"
    r"|(?:acquir|obtain|get|tak|wait)\w* (?:for )?(?:[\w-]+ ){0,3}lock\b"
    r"|(?:not|n't|unable to|failed to) lock\b"
    r"|\block (?:is |was )?(?:already |currently )?(?:held|taken|not available|timeout)|\be(?:busy|again)\b"
)
# The name of a lock file is mostly in quotes, so this is looked for in the whole line.
_LOCK_FILE = re.compile(r"\.lock\b\W{0,4}(?:file |already )?exists|(?:eexist|file exists).{0,200}\.lock\b")
_OWN_NETWORK = re.compile(
    r"name resolution|name or service not known|nodename nor servname|getaddrinfo|resolve host|no such host"
    r"|network is unreachable|no route to host|\be(?:notfound|ai_again|netunreach|hostunreach)\b"
)
_BLAMES_INPUT = re.compile(r"argument|parameter|identifier|\bid\b|invalid|validation|not found")
_LACKS_INPUT = re.compile(r"missing|required|command not found")
_GARBLED = re.compile(r"jsondecodeerror|\(char \d+\)|end of json input|in json at position|not valid json")


def is_garbled(line: str) -> bool:
    """Whether the error is a JSON parser's, which may have met a torn reply and not the caller's mistake."""
    return bool(_GARBLED.search(line.lower()))


def is_own_network(line: str) -> bool:
    """Whether the call never left the caller's network, which may be all that is broken."""
    return bool(_OWN_NETWORK.search(line.lower()))


def blames_input(line: str) -> bool:
    """Whether the error finds fault with a value that the call gave, and not with the lack of one."""
    return bool(_BLAMES_INPUT.search(line.lower())) and not _LACKS_INPUT.search(line.lower())


def may_pass(line: str) -> bool:
    """Whether an error line says that waiting is the cure, as a poll's "not ready" does."""
    lowered = line.lower()
    return _asks_to_wait(without_quotes(line)) or (".lock" in lowered and bool(_LOCK_FILE.search(lowered)))


@memoised
def _asks_to_wait(unquoted: str) -> bool:
    return bool(_MAY_PASS.search(unquoted.lower()))


def error_kind(code: str | None, error: str) -> ErrorKind:
    """The kind, from an HTTP status or a named code (gRPC, errno, an exception's class) and the text."""
    said = _kind_of_text(uncut_error_line(error))
    if code and _STATUS.fullmatch(code):
        # GitHub throttles with 403 and AWS with 400.
        return "throttled" if said == "throttled" else _kind_of_status(code)
    return said or _kind_of_text((code or "")[:100]) or "rejected"


def _kind_of_status(status: str) -> ErrorKind:
    return _STATUS_KINDS.get(status, "unavailable" if status.startswith("5") else "rejected")


def _kind_of_text(line: str) -> ErrorKind | None:
    # What is quoted is the caller's: an unknown column may well be called 'timed_out'.
    return _kind_of_words(without_quotes(line).lower())


@memoised
def _kind_of_words(text: str) -> ErrorKind | None:
    words = _SEPARATORS.sub(" ", text)
    for kind, pattern in _TEXT_KINDS:
        if pattern.search(words):
            return kind
    status = _STATUS_IN_TEXT.search(text)
    if status:
        return _kind_of_status(status[1])
    return "throttled" if "retry-after:" in text else None
