"""The user's task in a prompt, without what the agent's program wrote around it."""

import re

_TASK_TAGS = ("pr_description", "issue_description", "problem_statement", "user_query", "issue", "task")
# A program's own blocks have compound names, such as `environment_context` and `system-reminder`.
_PROGRAM_BLOCK = re.compile(
    r"<([a-z]{1,30}(?:[_-][a-z]{1,30}){0,3}[_-]"
    r"(?:context|instructions|reminder|details|info|files|notification|aborted)|ide_\w{1,30})>"
    r"|^# AGENTS\.md instructions.{0,4096}\s{1,9}<(INSTRUCTIONS)>",
    re.MULTILINE,
)
# What opens the task in the prompt of a well-known agent, and what follows it.
_TEMPLATES = (
    ("\nISSUE:\n", "\nINSTRUCTIONS:\n"),
    ("Please solve this issue:", "\nYou can execute bash commands"),
    ("\nTask Description:\n", "\nCurrent terminal state:"),
    ("## My request for Codex:", None),
    ("", "--- Content from referenced files ---"),
)
_GREETING = re.compile(r"(?:hi|hello|hey|good (?:morning|afternoon|evening))(?: there)?\W{0,9}", re.I)


def goal_in(prompt: str) -> str | None:
    """None if the prompt holds no task: only a program's blocks, or a greeting."""
    text = own_words(prompt)
    for opening, closing in (*((f"<{tag}>", f"</{tag}>") for tag in _TASK_TAGS), *_TEMPLATES):
        start = text.find(opening)
        end = text.find(closing, max(start, 0)) if closing else len(text)
        if start >= 0 and end >= 0:
            text = text[start + len(opening) : end].strip()
            break
    text = text.removeprefix("Consider the following PR description:").strip()
    return None if not text or _GREETING.fullmatch(text) else text


def own_words(prompt: str) -> str:
    """The prompt without the blocks in which a program describes the environment or repeats its rules."""
    kept, at = [], 0
    while block := _PROGRAM_BLOCK.search(prompt, at):
        closing = f"</{block[1] or block[2]}>"
        if (end := prompt.find(closing, block.end())) < 0:
            break
        kept.append(prompt[at : block.start()])
        at = end + len(closing)
    return "".join([*kept, prompt[at:]]).replace("\r\n", "\n").strip()
