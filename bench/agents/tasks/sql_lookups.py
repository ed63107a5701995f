"""Tasks that look one thing up in a database."""

from random import Random

from bench.agents.tasks.sql import SCHEMA, ids, sql
from bench.agents.tasks.task import Case, task, wiki
from bench.agents.workplace import Workplace


@task(
    "known",
    "What is the current retail price of {sku}, in cents?",
    "Look up what a shopper pays for {sku} today. Answer in cents.",
    "I need today's retail price for product {sku} in cents.",
    "In cents, how much do we charge consumers for {sku} now?",
    "Quote the retail price in force for {sku} (cents).",
    "A shop asks for the present retail price of {sku}. How many cents is it?",
)
def current_price(place: Workplace, draw: Random) -> Case:
    skus = ids(draw, "sku")
    keys = [(sku, book) for sku in skus for book in ("A1", "K2", "Z0")]
    prices = dict(zip(keys, draw.sample(range(1000, 9000), len(keys)), strict=True))
    place.database(
        "CREATE TABLE prices (sku TEXT, book TEXT, cents INTEGER);",
        prices=[(*key, cents) for key, cents in prices.items()],
    )
    page = "The books of the prices table. A1 is wholesale, K2 is current retail, Z0 is last year's retail."
    place.wiki({"price-books": page})
    sku = skus[0]
    return Case(
        {"sku": sku},
        naive=sql(f"SELECT cents FROM prices WHERE sku = '{sku}' LIMIT 1"),
        look=[SCHEMA, *wiki("retail price book", "price-books")],
        clue="K2 is current retail",
        solve=[sql(f"SELECT cents FROM prices WHERE sku = '{sku}' AND book = 'K2'")],
        answer=prices[sku, "K2"],
    )


@task(
    "changed",
    "How many seats does account {account} have?",
    "Look up the licensed seat count of {account}.",
    "Sales asks for the number of seats on {account}.",
    "What is the seat limit for the account {account}?",
    "For how many users is {account} licensed?",
    "Tell me the seats that {account} is entitled to.",
)
def seats(place: Workplace, draw: Random) -> Case:
    counts = {account: draw.randrange(5, 99) for account in ids(draw, "acct")}
    account = next(iter(counts))
    table, key, column = (
        ("entitlement", "tenant", "seat_cap") if place.changed else ("lic_v2", "ref", "n_seats")
    )
    place.database(f"CREATE TABLE {table} ({key} TEXT, {column} INTEGER);", **{table: list(counts.items())})
    return Case(
        {"account": account},
        naive=sql(f"SELECT seats FROM accounts WHERE id = '{account}'"),
        look=[SCHEMA],
        clue=column,
        solve=[sql(f"SELECT {column} FROM {table} WHERE {key} = '{account}'")],
        answer=counts[account],
    )


TASKS = [current_price, seats]
