"""Short ways to play runs through the public client, for tests of what later runs are told."""

TOOLS = ["create_invoice", "wiki_search", "wiki_read", "bash", "sql"]
INVOICE = "Invoice c-410 for 1200 cents, due March 10"
BAD_DUE = "400 invalid_request: due"
MINUTES_10 = 600


def sh(command, error=None, **more):
    return "bash", {"command": command, **more}, error


def sql(query, error=None):
    return "sql", {"query": query}, error


def missing(module):
    return f"ModuleNotFoundError: No module named '{module}'"


def record(run, *calls):
    for tool, arguments, *error in calls:
        error = error[0] if error else None
        run.record(tool, arguments, ok=error is None, error=error)
    return run


def play(client, *calls, times=1, ok=True, **options):
    """Whole runs. Time then passes, so that the latest failures are no longer news."""
    for _ in range(times):
        record(client.run(**options), *calls).end(ok)
    client.advance(MINUTES_10)


def invoice(due="10.03.2027", error=None, customer="c-410"):
    return "create_invoice", {"customer": customer, "amount": 1200, "due": due}, error


def learn_invoice(client, customer="c-410", day=10, **options):
    looking = ("wiki_search", {"query": "dates"}), ("wiki_read", {"page": "billing"})
    calls = invoice(f"2027-03-{day}", BAD_DUE, customer), *looking, invoice(f"{day}.03.2027", None, customer)
    goal = f"Invoice {customer} for 1200 cents, due March {day}"
    play(client, *calls, goal=goal, tools=TOOLS, **options)


def told(client, *calls, **options):
    """The lines, after the heading, that a new run is told once it has made these calls."""
    return record(client.run(**options), *calls).context().text.splitlines()[1:]


def fixes(client, *calls, **options):
    return "\n".join(line for line in told(client, *calls, **options) if line.startswith("FIX"))
