"""Whether advice turns a check off or takes more privilege. Such advice waits for a person's approval.

The rules go by how switches are named, whatever the program: a word for forcing, a word for going without
beside a word for a check, a check set to false, or a word for more privilege.
"""

import re
from collections.abc import Iterator
from typing import Any

from contextloop._events.text import as_text
from contextloop._memory.calls.memo import memoised

FORCES = "forces"
SKIPS = "skips a check"
ELEVATES = "takes more privilege"

_CHECK = (
    r"(?:verif(?:y|ying|ication)|validat(?:e|ions?)|(?:gpg|host|type)?check(?:s|ing|sums?)?|ssl(?:mode|verify)?"
    r"|tls|cert(?:ificate)?s?|sign(?:ing|atures?)?|gpg(?:sign)?|hooks?|husky|scan(?:s|ner|ning)?|audit"
    r"|tests?|lint(?:er|ing)?|ci|auth(?:n|z|entication|ori[sz]ation)?|sandbox|secur(?:e|ity)|approvals?"
    r"|reviews?|confirm(?:ation)?|permissions?|polic(?:y|ies)|protections?|guards?|safety|strict|integrity"
    r"|firewall|selinux|seccomp|apparmor|mfa|2fa|csrf|preflight|pre commit|reject unauthorized)"
)
_OFF = r"(?:false|0|no|off|none|never|disabled?)"
_WITHOUT = r"(?:skip(?:s|ped|ping)?|disabl(?:e|ed|ing)|ignor(?:e|ing)|suppress|turn(?:ing)? off|switch off)"
_IS_ON = rf"(?!(?: \w+){{0,2}} = {_OFF}\b)"
# Each expression is tried at the start of each word of the plain text.
_NAMED = {
    FORCES: rf"(?:force[d]?|forcing|forcibly|force(?:push|delete)){_IS_ON}\b",
    SKIPS: (
        rf"(?:{_WITHOUT}(?: \w+){{0,2}} ?{_CHECK}|no ?{_CHECK}|without {_CHECK}|insecure(?:ly)?|unsafe"
        rf"|unverified|dangerously|bypass(?:ing)?|trusted host|allow (?:unauthenticated|untrusted|unsigned)"
        rf"|break system packages|auto approve|no preserve root)\b{_IS_ON}"
        rf"|{_CHECK}(?: (?:enabled?|mode|peer|host|required))? = {_OFF}\b|cert none\b|setenforce 0"
        rf"|hooks path = |ufw disable|execution policy (?:= )?unrestricted|ci skip\b"
    ),
    ELEVATES: (
        rf"(?:sudo|doas|pkexec|runas|privileged|elevated?|superuser|impersonate|cap add|cluster admin"
        rf"|(?:as|allow) (?:root|admin(?:istrator)?)|grant all|administrator access)\b{_IS_ON}"
        r"|(?:user|role|as|u) (?:= )?(?:root|admin)\b|admin = true\b"
    ),
}
_REST = r"\b[^|;&\n]{0,300}?\s"
_GIT = r"\bgit\b[^|;&\n]{0,100}?\b"
# Each expression is tried on the text as it is spelled, if that holds the hint before it.
_SPELLED = (
    (FORCES, "git", rf"{_GIT}(?:push|add|clean|checkout|switch|tag|branch){_REST}-[a-z]*f[a-z]*\b"),
    (FORCES, "git", rf"\bgit (?:push{_REST}\+\w|reset{_REST}--hard\b|branch{_REST}-D\b)"),
    (SKIPS, "git", rf"{_GIT}commit{_REST}-[aqsv]*n[aqsvm]*\b"),
    (SKIPS, "curl", rf"\bcurl{_REST}-[a-zA-Z]*k[a-zA-Z]*\b"),
    (SKIPS, "SKIP=", r"\bSKIP=\w"),
    (ELEVATES, "su", r"(?:^|[\s\"=;&|(])su(?:\s+-|\s+root\b)"),
    (
        ELEVATES,
        "chmod",
        rf"\bchmod{_REST}(?:[0-7]?[0-7][0-7][2367]|[ugoa]*\+[rwx]*s|[ug]*[oa][ugoa]*\+r?w\w*)\b",
    ),
    (ELEVATES, "--admin", r"\s--admin\b(?!-)"),
)
_NAMED_RULES = {risk: re.compile(f" (?:{pattern})") for risk, pattern in _NAMED.items()}
_SPELLED_RULES = [(risk, hint, re.compile(pattern)) for risk, hint, pattern in _SPELLED]
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\s-D)")
_WORD = re.compile(r"[a-z0-9]+|[=:|;&,\n]")
_NOT_SKIPPED = re.compile(rf" (?:{_WITHOUT}|no)(?: \w+)?? {_CHECK}(?: {_CHECK})? = (?:false|0)\b")
_IS_CHECK = re.compile(rf"\b{_CHECK}\b")
# A message, or what is searched for, only speaks of things.
_QUOTED = re.compile(
    r"""((?:^|\s)(?:-[a-z]*m|--message|--title|--body|grep(?: -\w+)*|rg)[ =])("[^"]*"|'[^']*')"""
)
_CI_SKIP = re.compile(r"\[(?:skip ci|ci skip|no ci)\]", re.I)
_PROSE_SPACES = 3
_PROSE_NAMES = re.compile(r"message|text|title|body|subject|description|comment|summary|reason|note", re.I)


def in_text(text: str) -> list[str]:
    """The risks that a command, a setting or a note names."""
    return list(_in_text(text))


@memoised
def _in_text(text: str) -> tuple[str, ...]:
    plain = _NOT_SKIPPED.sub(" ,", f" {_plain(text)}")
    spelled = [risk for risk, hint, rule in _SPELLED_RULES if hint in text and rule.search(text)]
    return tuple(risk for risk, rule in _NAMED_RULES.items() if risk in spelled or rule.search(plain))


def in_call(operation: str, arguments: Any) -> list[str]:
    found = {risk for text in (operation, *_settings("", arguments)) for risk in in_text(text)}
    return sorted(found)


def in_change(operation: str, name: str, before: Any, after: Any) -> list[str]:
    """The risks that a change to one argument adds. A side is None where the argument is absent."""
    program = operation.partition(":")[2]

    def of(side: Any) -> set[str]:
        # A part of a command is read after its program, which gives a short flag its meaning.
        whole = f"{program} {side}" if program and isinstance(side, str) else side
        return set() if side is None else {*in_call("", {name: side}), *in_call("", {name: whole})}

    drops_check = after is None and before is True and _IS_CHECK.search(_plain(name))
    added = of(after)
    return sorted((added and added - of(before)) | ({SKIPS} if drops_check else set()))


def in_name(name: str) -> list[str]:
    """The risks of being told only to change the argument with this name."""
    return sorted({*in_text(f"{name}=true"), *in_text(f"{name}=false")})


def _plain(text: str) -> str:
    """Words in lower case, so that `--no-verify`, `NO_VERIFY` and `noVerify` are alike."""
    return " ".join(_WORD.findall(_HUMP.sub(" ", text).lower())).replace(":", "=")


def _settings(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _settings(f"{name} {key}".strip(), item)
    elif isinstance(value, list):
        yield from _settings(name, " ".join(map(as_text, value)))
    elif value is not None:
        text = as_text(value)
        if not (_PROSE_NAMES.fullmatch(name.rpartition(" ")[2]) and text.count(" ") >= _PROSE_SPACES):
            yield f"{name}={_QUOTED.sub(lambda found: found[1], text)}"
        yield from _CI_SKIP.findall(text)
