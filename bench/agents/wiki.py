"""The company's wiki. Every task has it, whether or not it holds anything of use."""

import re

from bench.agents.tools import TEXT, Result, Tool, parameters

_COMMON = {
    "onboarding": "Your first week. Collect a laptop from IT, read the handbook and meet your team.",
    "expenses": "Claiming expenses. Send each receipt to finance within 30 days. Meals are capped at 40 EUR.",
    "incident-reviews": "After an incident. The team that was on call writes a review within five days.",
    "code-review": "Reviewing changes. Each change needs one approval and passing tests before its release.",
    "data-retention": "How long we keep data. Customer records stay for six years, and logs for 90 days.",
    "office-guide": "The office. Visitors sign in at reception. Leave each meeting room as you found it.",
    "api-guidelines": "Designing an API. New services speak JSON and keep their own page in this wiki.",
}
_HITS = 4


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def wiki_tools(own_pages: dict[str, str]) -> list[Tool]:
    """A search shows the first sentence of each page that it finds."""
    pages = _COMMON | own_pages

    def stems(text: str) -> set[str]:
        return {word[:4] for word in words(text.replace("_", " ")) if len(word) > 2}

    def search(query: str) -> Result:
        scores = {name: len(stems(query) & stems(f"{name} {text}")) for name, text in pages.items()}
        best = sorted(filter(scores.get, pages), key=lambda name: -scores[name])[:_HITS]
        return Result(True, "\n".join(f"{name}: {pages[name].split('. ')[0]}" for name in best) or "no pages")

    def read(page: str) -> Result:
        return Result(True, pages[page]) if page in pages else Result(False, f"no page named {page}")

    return [
        Tool("wiki_search", "Search the company's wiki.", parameters({"query": TEXT}), search),
        Tool("wiki_read", "Read a page of the wiki.", parameters({"page": TEXT}), read),
    ]
