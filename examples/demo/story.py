"""Four scenes. Every line that they print is what really happened, and every delay is measured."""

import difflib
import re
import statistics
import subprocess
import sys
import time
from datetime import date
from pathlib import Path
from typing import Any

from rich.console import Console

from examples.demo.agent import Outcome
from examples.demo.workers import Worker
from examples.demo.world import Payments, Shop

CONTEXTLOOP = [sys.executable, "-m", "contextloop"]
DATABASE = "db/shop"
SAMPLES = 50

_COLOURS = {"ok": "green", "failed": "red", "blocked": "yellow"}
_console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def tell(directory: Path) -> None:
    """Needs a running contextloop, at CONTEXTLOOP_BROKERS, that has not heard the story before."""
    payments = Payments()
    shop = Shop(directory / "shop.db", payments.port)
    with Worker("ana", shop) as ana, Worker("ben", shop) as ben, Worker("cleo", shop) as cleo:
        pids = ", ".join(f"{each.name} (pid {each.pid.result()})" for each in (ana, ben, cleo))
        say(f"Three agent workers, each a process of its own: {pids}.")
        say("They follow a script in a made-up shop. Kafka, the loops and the tools' errors are real.")
        a_worked_example(ana, ben)
        a_failure_and_its_fix(ana, ben)
        an_outage(payments, [ana, ben], cleo)
        heading("4. What an operator sees")
        for command in ("tools", "playbooks", "why run/ben-report"):
            say(f"$ contextloop {command}", "bold")
            subprocess.run([*CONTEXTLOOP, *command.split()], check=True)
            say()
        the_delay(ana, cleo)
    payments.stop()


def a_worked_example(ana: Worker, ben: Worker) -> None:
    heading("1. What one worker found out, the next is told before its first call")
    start(ana, "ana-invoice", "Invoice c-410, due March 10")
    call(ana, "create_invoice", "c-410", "2027-03-10")
    advice = call(ana, "read_handbook", "invoices").detail
    call(ana, "create_invoice", "c-410", written_like(advice, date(2027, 3, 10)))
    ended = ana.do("end")

    start(ben, "ben-invoice", "Send c-77 an invoice that is due on April 21")
    arrived = ben.do("await_context", "WORKED")
    ben.do("await_context", "FIX")
    example = show_context(ben, f"has ana's example {delay(ended, arrived)} after her run ended")
    call(ben, "create_invoice", "c-77", written_like(example, date(2027, 4, 21)))
    ben.do("end")


def start(worker: Worker, run: str, goal: str) -> None:
    say(f"{worker.name}'s goal: {goal}", "bold")
    worker.do("start", run, [], goal)


def written_like(text: str, day: date) -> str:
    """The day with dots if the text has such a date, as a model would write it, and else in ISO form."""
    return f"{day:%d.%m.%Y}" if re.search(r"\d\d\.\d\d\.\d{4}", text) else str(day)


def a_failure_and_its_fix(ana: Worker, ben: Worker) -> None:
    heading("2. One worker fails, and another learns the fix")
    for worker in (ana, ben):
        worker.do("start", f"{worker.name}-report", [DATABASE])
    ben.do("watch", DATABASE)
    arrival = ben.begin("await_push", "no such column")
    failure = call(ana, "sql", "SELECT amount FROM orders")
    show_context(ben, f"has ana's failure {delay(failure, arrival.result())} later")

    query = "SELECT email FROM customers"
    call(ben, "sql", query)
    call(ben, "sql", query)
    arrival = ben.begin("await_context", "list_columns")
    fixed = look_up_and_retry(ana, "list_columns", "amount", "orders")
    show_context(ben, f"has ana's fix {delay(fixed, arrival.result())} later")
    look_up_and_retry(ben, ben.do("best_fix", "sql", {"query": query})[0], "email", "customers")


def look_up_and_retry(worker: Worker, tool: str, column: str, table: str) -> Outcome:
    columns = call(worker, tool, table).detail
    (meant,) = difflib.get_close_matches(column, columns, n=1, cutoff=0.4)
    return call(worker, "sql", f"SELECT {meant} FROM {table}")


def an_outage(payments: Payments, callers: list[Worker], newcomer: Worker) -> None:
    heading("3. A service goes down, and a worker that never called it stays away")
    newcomer.do("start", f"{newcomer.name}-billing", [])
    callers[0].do("start", "billing-0", [])
    call(callers[0], "charge", 0)
    payments.stop()
    say("The payments service stops.", "bold")
    arrival = newcomer.begin("await_context", "DOWN payments")
    for order in range(1, 6):
        worker = callers[order % len(callers)]
        worker.do("start", f"billing-{order}", [])
        failure = call(worker, "charge", order)
    show_context(newcomer, f"has the outage {delay(failure, arrival.result())} later")
    call(newcomer, "charge", 6)

    payments.start()
    say("The payments service is back. After a wait, the guard lets a probe through.", "bold")
    newcomer.do("await_allowed", "charge")
    call(newcomer, "charge", 6)
    callers[0].do("await_allowed", "charge")
    call(callers[0], "charge", 7)


def the_delay(failing: Worker, watching: Worker) -> None:
    delays = []
    failing.do("start", "timing", ["db/timing"])
    watching.do("watch", "db/timing")
    for number in range(SAMPLES):
        arrival = watching.begin("await_push", f"column_{number}")
        # A subject is pushed at most every 50 ms, so each failure is timed on its own.
        time.sleep(0.07)
        failure = failing.do("call", "sql", f"SELECT column_{number} FROM orders")
        delays.append((arrival.result() - failure.time) * 1000)
    say(
        f"From a failure in {failing.name}'s process to the context in {watching.name}'s, {SAMPLES} times: "
        f"median {statistics.median(delays):.1f} ms, worst {max(delays):.1f} ms. No model was called.",
        "bold",
    )


def call(worker: Worker, tool: str, *arguments: Any) -> Outcome:
    outcome: Outcome = worker.do("call", tool, *arguments)
    _console.print(f"{worker.name:<5}{tool}({', '.join(map(repr, arguments))})  ", end="")
    say(f"{outcome.status}: {outcome.detail}", _COLOURS[outcome.status])
    return outcome


def show_context(worker: Worker, news: str) -> str:
    say(f"\n{worker.name}'s context {news}:", "bold")
    text: str = worker.do("context")
    for line in text.splitlines():
        say(f"     | {line}", "cyan")
    say()
    return text


def delay(cause: Outcome, arrived: float) -> str:
    return f"{(arrived - cause.time) * 1000:.0f} ms"


def heading(title: str) -> None:
    say(f"\n{title}\n", "bold underline")


def say(text: str = "", style: str | None = None) -> None:
    _console.print(text, style=style)
