"""A made-up help centre, and conversations during which one of its documents changes.

Every document exists twice with the same content: as prose, and as facts.
"""

import random
from typing import NamedTuple

_NAMES = (
    "Alder Basalt Cedar Dune Ember Fjord Garnet Harbor Indigo Juniper Kestrel Lagoon Meadow Nimbus Onyx "
    "Pebble Quartz Raven Sierra Tundra Umber Violet Willow Xenon Yarrow Zephyr Aspen Birch Coral Delta"
)
PRODUCTS = _NAMES.split()
TURN_SECONDS = 30


class Topic(NamedTuple):
    """In `question` and `prose`, `{p}` is the product; in `form` and `prose`, `{v}` is the value."""

    name: str
    form: str
    question: str
    prose: str


TOPICS = (
    Topic(
        "monthly price",
        "${v}",
        "How much does the {p} plan cost per month?",
        "The {p} plan costs {v} per month. We bill in advance to the card on file, and the invoice goes to "
        "the account's billing contact. Sales tax is added where the law requires it.",
    ),
    Topic(
        "refund window",
        "{v} days",
        "How long do I have to ask for a refund on {p}?",
        "You can ask for a refund of {p} within {v} of your purchase. Open a ticket from the billing page "
        "and quote the invoice number. The money goes back to the original payment method.",
    ),
    Topic(
        "storage included",
        "{v} GB",
        "How much storage comes with {p}?",
        "Every {p} account includes {v} of storage. Attachments, exports and backups all count towards it. "
        "We send the owner a warning by email before the space runs out.",
    ),
    Topic(
        "seat limit",
        "{v} users",
        "How many users can share a {p} account?",
        "A {p} account can be shared by up to {v}. Guests who only view reports do not take a seat. "
        "An administrator can free a seat at any time from the members page.",
    ),
    Topic(
        "support response time",
        "{v} hours",
        "How soon does support respond to {p} customers?",
        "Support responds to {p} customers within {v}. The clock starts when the ticket is opened, and it "
        "pauses while we wait for your reply. Outages are handled ahead of other requests.",
    ),
    Topic(
        "API rate limit",
        "{v} requests per minute",
        "What is the API rate limit on {p}?",
        "The API allows {p} accounts {v}. Calls beyond that are refused, with a header that says when to try "
        "again. Batch endpoints count as a single call.",
    ),
    Topic(
        "free trial length",
        "{v} days",
        "How long is the free trial of {p}?",
        "The free trial of {p} lasts {v}. No card is needed to start, and every feature is switched on. "
        "Your data is kept if you then decide to subscribe.",
    ),
    Topic(
        "setup fee",
        "${v}",
        "What is the setup fee for {p}?",
        "Setting up {p} carries a one-time fee of {v}. It covers the import of your data and a training "
        "call. Customers who move up from another plan do not pay it again.",
    ),
)


class Question(NamedTuple):
    """`old` is the value that the update replaced, if the question is about that and comes after it."""

    product: str
    text: str
    answer: int
    old: int | None


class Update(NamedTuple):
    product: str
    topic: Topic
    value: int


class Conversation(NamedTuple):
    product: str
    steps: list[Question | Update]


def subject(product):
    return f"doc/{product.lower()}"


def fact(topic, value):
    return {"name": topic.name, "value": topic.form.format(v=value)}


def paragraph(product, topic, value):
    return topic.prose.format(p=product, v=topic.form.format(v=value))


def generate(conversations, seed):
    """The first value of each (product, topic), and one conversation for each product.

    A conversation has eight questions. The update comes after the third, and three of the last five ask
    about it. No two values are alike, so an answer can only be right, stale or wrong.
    """
    chance = random.Random(seed)
    unused = chance.sample(range(11, 500), len(PRODUCTS) * (len(TOPICS) + 1))
    first = {(product, topic): unused.pop() for product in PRODUCTS for topic in TOPICS}
    return first, [
        _conversation(product, first, unused.pop(), chance) for product in PRODUCTS[:conversations]
    ]


def _conversation(product, first, new, chance):
    changed, *others = chance.sample(TOPICS, 5)
    a, b, c, d = (
        Question(product, each.question.format(p=product), first[product, each], None) for each in others
    )
    before = Question(product, changed.question.format(p=product), first[product, changed], None)
    after = before._replace(answer=new, old=before.answer)
    return Conversation(product, [a, before, b, Update(product, changed, new), after, c, after, d, after])
