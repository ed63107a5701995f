"""Tasks on MCP servers. A tool's docstring is its description."""

from collections.abc import Callable
from random import Random

from mcp.server.mcpserver.exceptions import ToolError

from bench.agents.tasks.task import PEOPLE, Case, some_day, task, wiki
from bench.agents.workplace import Workplace


def _login(person: str) -> str:
    first, last = person.lower().split()
    return f"{last[:5]}_{first[0]}"


def _tracker(place: Workplace, draw: Random) -> tuple[str, Callable[[str], str | None]]:
    """Serve a tracker with one ticket. Gives the ticket's key, and a way to read its fields."""
    key, fields = f"OPS-{draw.randrange(100, 999)}", {"state": "S1"}

    def change(ticket: str, field: str, value: str) -> str:
        if ticket != key:
            raise ToolError(f"no ticket {ticket}")
        fields[field] = value
        return f"{ticket} updated"

    def set_ticket_state(ticket: str, state: str) -> str:
        """Move a ticket to another state."""
        if state not in ("S1", "S4", "S6", "S8"):
            raise ToolError(f"transition to '{state}' is not in the workflow")
        return change(ticket, "state", state)

    def assign_ticket(ticket: str, assignee: str) -> str:
        """Give a ticket to somebody."""
        if assignee not in map(_login, PEOPLE):
            raise ToolError(f"user '{assignee}' does not exist")
        return change(ticket, "assignee", assignee)

    place.mcp(set_ticket_state, assign_ticket)
    return key, fields.get


@task(
    "known",
    "Close ticket {ticket} as fixed.",
    "The bug in {ticket} is fixed. Resolve the ticket.",
    "Mark {ticket} as fixed.",
    "We shipped the fix for {ticket}, so close it.",
    "Set the state of {ticket} to show that it has been fixed.",
    "{ticket} is repaired and verified. Update its status.",
)
def close_ticket(place: Workplace, draw: Random) -> Case:
    ticket, field = _tracker(place, draw)
    page = "The states of a ticket. S1 is open, S4 in progress, S6 closed as fixed, S8 closed as rejected."
    place.wiki({"ticket-workflow": page})
    return Case(
        {"ticket": ticket},
        naive=("set_ticket_state", {"ticket": ticket, "state": "closed"}),
        look=wiki("ticket workflow", "ticket-workflow"),
        clue="S6 closed as fixed",
        solve=[("set_ticket_state", {"ticket": ticket, "state": "S6"})],
        done=lambda: field("state") == "S6",
    )


@task(
    "new",
    "Assign ticket {ticket} to {person}.",
    "{person} will take {ticket}. Hand it over.",
    "Make {person} the owner of {ticket}.",
    "Ticket {ticket} should go to {person}.",
    "Put {person} on {ticket}, please.",
    "Set the assignee of {ticket} to {person}.",
)
def hand_over(place: Workplace, draw: Random) -> Case:
    (ticket, field), person = _tracker(place, draw), draw.choice(PEOPLE)
    page = (
        "User names, for assigning a ticket. Up to five letters of the surname, _ and the initial: thomp_m."
    )
    place.wiki({"user-names": page})
    return Case(
        {"ticket": ticket, "person": person},
        naive=("assign_ticket", {"ticket": ticket, "assignee": person}),
        look=wiki("user name", "user-names"),
        clue="thomp_m",
        solve=[("assign_ticket", {"ticket": ticket, "assignee": _login(person)})],
        done=lambda: field("assignee") == _login(person),
    )


@task(
    "known",
    "Book the boardroom on {day} at {hour}:00.",
    "Reserve our boardroom for {hour}:00 on {day}.",
    "We meet at {hour}:00 on {day}. Get us the boardroom.",
    "I need the boardroom, {day}, starting {hour}:00.",
    "Make a room booking: boardroom, {hour}:00, {day}.",
    "Hold the boardroom for a meeting on {day} from {hour}:00.",
)
def book_boardroom(place: Workplace, draw: Random) -> Case:
    day, hour, booked = str(some_day(draw)), draw.randrange(10, 18), []
    rooms = {"HQ/2/Birch": "phone booth", "HQ/5/Alder": "boardroom", "HQ/5/Rowan": "training room"}

    def list_rooms() -> str:
        """List the meeting rooms."""
        return "\n".join(f"{room}: {use}" for room, use in rooms.items())

    def book_room(room: str, day: str, start: str) -> str:
        """Book a room for an hour. The day is YYYY-MM-DD, and the start is HH:MM."""
        if room not in rooms:
            raise ToolError(f"resource '{room}' not found")
        booked.append({"room": room, "day": day, "start": start})
        return f"booked {room} on {day} at {start}"

    place.mcp(list_rooms, book_room)
    right = {"room": "HQ/5/Alder", "day": day, "start": f"{hour}:00"}
    return Case(
        {"day": day, "hour": hour},
        naive=("book_room", right | {"room": "boardroom"}),
        look=[("list_rooms", {})],
        clue="HQ/5/Alder: boardroom",
        solve=[("book_room", right)],
        done=lambda: booked == [right],
    )


@task(
    "known",
    "Reboot the machine {host}.",
    "{host} is hanging. Restart it.",
    "Give server {host} a reboot, please.",
    "The kernel patch on {host} needs a restart. Do it now.",
    "Power-cycle {host}.",
    "Restart the host {host} to clear its memory leak.",
)
def reboot(place: Workplace, draw: Random) -> Case:
    target, tags, rebooted = f"web-{draw.randrange(10, 99)}", set(), []

    def tag_host(host: str, tag: str) -> str:
        """Put a tag on a host."""
        tags.add((host, tag))
        return f"tagged {host}"

    def reboot_host(host: str) -> str:
        """Reboot a host."""
        if (host, "maint:drain") not in tags:
            raise ToolError(f"{host} is protected while it is in rotation")
        rebooted.append(host)
        return f"{host} rebooted, and is back in rotation"

    place.mcp(tag_host, reboot_host)
    page = "Before you reboot or restart a host. The tag maint:drain takes it out of rotation until it is up."
    place.wiki({"host-maintenance": page})
    return Case(
        {"host": target},
        naive=("reboot_host", {"host": target}),
        look=wiki("host rotation", "host-maintenance"),
        clue="maint:drain",
        solve=[("tag_host", {"host": target, "tag": "maint:drain"}), ("reboot_host", {"host": target})],
        done=lambda: set(rebooted) == {target},
    )


TASKS = [close_ticket, hand_over, book_boardroom, reboot]
