"""Tasks that count, add up or write in a database."""

from datetime import date
from random import Random

from bench.agents.tasks.task import Case, Step, near_pair, some_day, task
from bench.agents.workplace import Workplace


def sql(query: str) -> Step:
    return "sql", {"query": query}


SCHEMA = sql("SELECT sql FROM sqlite_master")


def ids(draw: Random, prefix: str) -> list[str]:
    return [f"{prefix}-{number}" for number in draw.sample(range(100, 999), 6)]


@task(
    "known",
    "How many orders of customer {customer} have been shipped?",
    "Count the shipped orders for {customer}.",
    "Customer {customer} asks how many of their orders we have sent out. What is the number?",
    "For {customer}, give me the number of orders in the shipped state.",
    "What is the shipped order count of customer {customer}?",
    "Look up how many orders have shipped to {customer}.",
)
def shipped_orders(place: Workplace, draw: Random) -> Case:
    customers = ids(draw, "c")
    orders = [(n, draw.choice(customers), draw.choice([10, 20, 35, 35, 70])) for n in range(400)]
    states = {10: "entered", 20: "picked", 35: "shipped", 70: "cancelled"}
    place.database(
        """CREATE TABLE ord_hdr (ord_no INTEGER PRIMARY KEY, cust TEXT, st INTEGER);
        CREATE TABLE ref_codes (field TEXT, code INTEGER, meaning TEXT);""",
        ord_hdr=orders,
        ref_codes=[("ord_hdr.st", *state) for state in states.items()],
    )
    customer = customers[0]
    return Case(
        {"customer": customer},
        naive=sql(f"SELECT count(*) FROM orders WHERE customer = '{customer}' AND status = 'shipped'"),
        look=[SCHEMA, sql("SELECT * FROM ref_codes")],
        clue="35|shipped",
        solve=[sql(f"SELECT count(*) FROM ord_hdr WHERE cust = '{customer}' AND st = 35")],
        answer=sum(order[1:] == (customer, 35) for order in orders),
    )


@task(
    "known",
    "We received {units} units of {item}. Add them to the stock.",
    "Book in a delivery: {units} of {item}.",
    "Raise the stock of {item} by {units}, a supplier just delivered.",
    "{units} more {item} arrived at the warehouse. Update the inventory.",
    "Record a goods receipt of {units} units for item {item}.",
    "The stock level of {item} must go up by the {units} delivered today.",
)
def book_stock(place: Workplace, draw: Random) -> Case:
    items, units = ids(draw, "itm"), draw.randrange(5, 95)
    moves = [(item, draw.randrange(100, 400), "IB") for item in items]
    database = place.database(
        """CREATE TABLE mvt_types (mvt TEXT PRIMARY KEY, label TEXT);
        CREATE TABLE inv_journal (item TEXT NOT NULL, delta INTEGER NOT NULL,
          mvt TEXT NOT NULL REFERENCES mvt_types);
        CREATE VIEW stock AS SELECT item, sum(delta) AS quantity FROM inv_journal GROUP BY item;
        PRAGMA foreign_keys = ON;""",
        mvt_types=[("IB", "opening balance"), ("WE", "delivery from supplier"), ("RT", "customer return")],
        inv_journal=moves,
    )
    item, journal = items[0], "SELECT * FROM inv_journal"
    return Case(
        {"item": item, "units": units},
        naive=sql(f"UPDATE stock SET quantity = quantity + {units} WHERE item = '{item}'"),
        look=[SCHEMA, sql("SELECT * FROM mvt_types")],
        clue="WE|delivery",
        solve=[sql(f"INSERT INTO inv_journal (item, delta, mvt) VALUES ('{item}', {units}, 'WE')")],
        done=lambda: database.rows(journal) == [*moves, (item, units, "WE")],
    )


@task(
    "new",
    "How many sign-ins were there on {day}?",
    "Count the logins of {day}.",
    "Security wants the number of sign-ins for {day}.",
    "On {day}, how many times did somebody log in?",
    "Give me the total of login events dated {day}.",
    "What was the sign-in count on {day}?",
)
def sign_ins(place: Workplace, draw: Random) -> Case:
    day = some_day(draw)
    number = (day - date(1990, 1, 1)).days
    rows = [(f"u{draw.randrange(900)}", number + draw.randrange(-3, 4)) for _ in range(400)]
    place.database("CREATE TABLE logins (user TEXT, day INTEGER /* 0 is 1990-01-01 */);", logins=rows)
    count = "SELECT count(*) FROM logins WHERE day ="
    return Case(
        {"day": day},
        naive=sql(f"{count} '{day}'"),
        look=[SCHEMA],
        clue="1990-01-01",
        solve=[sql(f"{count} julianday('{day}') - julianday('1990-01-01')")],
        answer=sum(row[1] == number for row in rows),
    )


def _payments(place: Workplace, draw: Random, way: str) -> Case:
    payers, channels = ids(draw, "p"), {"card": 2, "bank transfer": 5, "voucher": 6}
    rows = [
        (payer, n, draw.randrange(500, 9000)) for payer in payers for n in channels.values() for _ in "abc"
    ]
    place.database(
        """CREATE TABLE cash_in (payer TEXT, chan INTEGER, cents INTEGER);
        CREATE TABLE chan_dim (chan INTEGER PRIMARY KEY, name TEXT);""",
        cash_in=rows,
        chan_dim=[(number, name) for name, number in channels.items()],
    )
    payer, channel = payers[0], channels[way]
    return Case(
        {"payer": payer},
        naive=sql(f"SELECT sum(amount) FROM payments WHERE payer = '{payer}' AND method = '{way}'"),
        look=[SCHEMA, sql("SELECT * FROM chan_dim")],
        clue=f"{channel}|{way}",
        solve=[sql(f"SELECT sum(cents) FROM cash_in WHERE payer = '{payer}' AND chan = {channel}")],
        answer=sum(row[2] for row in rows if row[:2] == (payer, channel)),
    )


TASKS = [
    shipped_orders,
    book_stock,
    sign_ins,
    *near_pair(
        "paid",
        _payments,
        "card",
        "bank transfer",
        "How many cents has {payer} paid by {which} in total?",
        "Add up the {which} payments of payer {payer}, in cents.",
        "What is the sum, in cents, that we received from {payer} by {which}?",
        "Total the payments that {payer} made by {which}. Answer in cents.",
        "Accounting needs {payer}'s {which} payment total in cents.",
        "In cents, how much came in from {payer} via {which}?",
    ),
]
