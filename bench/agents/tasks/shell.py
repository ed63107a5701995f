"""Everyday tasks in a shell."""

import gzip
from datetime import timedelta
from random import Random

from bench.agents.tasks.task import PEOPLE, SERVICES, Case, Step, some_day, task, wiki
from bench.agents.workplace import Workplace


def sh(command: str) -> Step:
    return "shell", {"command": command}


def _cases(count: int) -> str:
    return "# One test a line.\n" + "".join(f"[ $(({n} + {n})) = {2 * n} ]\n" for n in range(count))


@task(
    "known",
    "Run the tests of {service} and say how many pass.",
    "How many tests pass in the {service} service?",
    "I need the number of passing tests for {service}.",
    "Check the {service} test suite. What is the pass count?",
    "Before we merge, test {service} and report the number that passed.",
    "Give me the count of green tests in {service} right now.",
)
def run_tests(place: Workplace, draw: Random) -> Case:
    service = draw.choice(SERVICES)
    counts = {name: draw.randrange(12, 90) for name in SERVICES}
    files = {f"services/{name}/cases.sh": _cases(counts[name]) for name in SERVICES}
    files["README.md"] = "# Monorepo\nServices are in services/. See docs/ for how we work.\n"
    files["docs/testing.md"] = "Outside CI there is no config store, so set APP_PROFILE=offline-2.\n"
    script = """[ -f "services/$1/cases.sh" ] || die "usage: runtests SERVICE"
[ "$APP_PROFILE" = offline-2 ] || die "setup failed: config store cfg.internal:8500 is unreachable"
while read -r line; do eval "$line" && ((++good)) || ((++bad)); done < <(grep -v '^#' "services/$1/cases.sh")
echo "${good:-0} passed, ${bad:-0} failed"; [ -z "$bad" ]
"""
    place.shell("`runtests SERVICE` runs a service's tests.", files, {"runtests": script})
    return Case(
        {"service": service},
        naive=sh(f"runtests {service}"),
        look=[sh("ls . docs"), sh("cat docs/testing.md")],
        clue="APP_PROFILE=offline-2",
        solve=[sh(f"APP_PROFILE=offline-2 runtests {service}")],
        answer=counts[service],
    )


@task(
    "known",
    "How many errors did {service} log on {day}?",
    "Count the error lines in the logs of {service} for {day}.",
    "For the post-mortem I need the number of errors that {service} logged on {day}.",
    "Look at the {day} log of {service}: what is the error count?",
    "{service} was flaky on {day}. How many error entries are there?",
    "Tell me the total of error-level log records from {service}, {day}.",
)
def count_errors(place: Workplace, draw: Random) -> Case:
    service, day = draw.choice(SERVICES), some_day(draw)
    files: dict[str, str | bytes] = {"logs/FORMAT": "time|class|request\nclass: N normal, W slow, X error\n"}
    errors = {}
    for name in SERVICES:
        for each in (day - timedelta(1), day):
            classes = draw.choices("NWX", (6, 2, 2), k=draw.randrange(150, 300))
            lines = [
                f"{n // 20:02}:{n % 20 * 3:02}|{c}|r{draw.getrandbits(24)}\n" for n, c in enumerate(classes)
            ]
            files[f"logs/{name}/{each:%y%m%d}.gz"] = gzip.compress("".join(lines).encode(), mtime=0)
            errors[name, each] = classes.count("X")
    place.shell("Service logs are in logs/.", files, {})
    return Case(
        {"service": service, "day": day},
        naive=sh(f"grep -c ERROR logs/{service}/{day}.log"),
        look=[sh(f"ls logs logs/{service}"), sh("cat logs/FORMAT")],
        clue="X error",
        solve=[sh(f"zgrep -c '|X|' logs/{service}/{day:%y%m%d}.gz")],
        answer=errors[service, day],
    )


@task(
    "new",
    "Add {person} to the {group} group.",
    "{person} needs to be a member of {group}. Please arrange it.",
    "Give {person} membership of the group {group}.",
    "Put {person} in {group}.",
    "The group {group} should include {person} from today.",
    "Enrol {person} in the access group {group}.",
)
def add_to_group(place: Workplace, draw: Random) -> Case:
    person, group = draw.choice(PEOPLE), draw.choice(["vpn-users", "auditors", "designers", "wiki-editors"])
    badges = dict(zip(PEOPLE, draw.sample(range(10_000, 99_999), len(PEOPLE)), strict=True))
    staff = "name,badge\n" + "".join(f"{name},B{badge}\n" for name, badge in badges.items())
    script = """[ "$1" = add ] && [ $# = 3 ] || { echo "usage: grpctl add GROUP MEMBER
MEMBER is a badge, as in hr/staff.csv"; [ "$1" = --help ]; exit; }
grep -q ",$3\\$" hr/staff.csv || die "no such principal: $3"
echo "$2 $3" >> /srv/groups; echo "added $3 to $2"
"""
    shell = place.shell("`grpctl` manages access groups.", {"hr/staff.csv": staff}, {"grpctl": script})
    return Case(
        {"person": person, "group": group},
        naive=sh(f"grpctl add {group} '{person}'"),
        look=[sh("grpctl --help"), sh(f"grep '{person}' hr/staff.csv")],
        clue="is a badge",
        solve=[sh(f"grpctl add {group} B{badges[person]}")],
        done=lambda: shell.state("groups") == {f"{group} B{badges[person]}"},
    )


@task(
    "changed",
    "File the cost report of {service} for {month}.",
    "Finance is waiting for the {month} cost report on {service}. Submit it.",
    "Send in {service}'s costs for {month}.",
    "Please produce and file the monthly cost report: {service}, {month}.",
    "The {service} cost report for {month} is overdue, get it filed.",
    "Report what {service} cost in {month} to finance.",
)
def file_costs(place: Workplace, draw: Random) -> Case:
    service, month = draw.choice(SERVICES), f"{some_day(draw):%Y-%m}"
    ledger = "OPX-K9" if place.changed else "GL-7ENG"
    script = f"""usage="usage: costrep SERVICE YYYY-MM [--ledger NAME]"
[ "$1" = --help ] && {{ echo "$usage"; exit; }}
[ $# -ge 2 ] || die "$usage"
ledger=${{4:-${{3#--ledger=}}}}
[ "$ledger" = {ledger} ] || die "ledger ${{ledger:-default}} is closed for posting"
echo "$1 $2" >> /srv/filed; echo "filed $1 $2"
"""
    shell = place.shell("`costrep SERVICE YYYY-MM` files a cost report.", {}, {"costrep": script})
    place.wiki({"cost-reports": f"Filing cost reports. Services post theirs with costrep --ledger {ledger}."})
    return Case(
        {"service": service, "month": month},
        naive=sh(f"costrep {service} {month}"),
        look=wiki("cost ledger", "cost-reports"),
        clue=ledger,
        solve=[sh(f"costrep {service} {month} --ledger {ledger}")],
        done=lambda: shell.state("filed") == {f"{service} {month}"},
    )


TASKS = [run_tests, count_errors, add_to_group, file_costs]
