"""One gateway with 1,000 subscribers: push latency, request rates, and memory as subjects grow.

Kafka, both loops, the gateway and this load all share one machine and its loopback. Each rate is also given
as a share of `/healthz`'s in the same run, which is what the ASGI stack costs with no work behind it.

    python -m bench.gateway
"""

import asyncio
import contextlib
import json
import re
import resource
import sys
import time

import click
import psutil
import uvloop

from bench.rig import Rig, quantile, start_kafka, wait_until_ready
from contextloop._local.process import LOOPBACK, free_ports

CONNECTIONS = 16
PUSH_RATE = 100
SHARED = "doc/shared"
_STAMP = re.compile(rb"stamp: t(\d+)t")


def fact(subject, name, value):
    return {"type": "fact", "subject": subject, "payload": {"name": name, "value": value}}


def request(path, body=None):
    data = b"" if body is None else json.dumps(body).encode()
    method = "POST" if data else "GET"
    return (
        f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data
    )


@contextlib.asynccontextmanager
async def connection(port):
    """A function that makes one request. An HTTP library would take more of the CPU than the gateway does."""
    reader, writer = await asyncio.open_connection(LOOPBACK, port)

    async def call(message):
        writer.write(message)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        if not head.startswith(b"HTTP/1.1 200"):
            raise SystemExit(f"the gateway answered {head.splitlines()[0]}: {body}")

    with contextlib.closing(writer):
        yield call


async def subscribe(port, subject, opened, delays):
    """Watch one subject and the shared one, noting how long each stamp took to arrive."""
    reader, writer = await asyncio.open_connection(LOOPBACK, port)
    with contextlib.closing(writer):
        writer.write(request(f"/v1/watch?subject={subject}&subject={SHARED}"))
        await reader.readuntil(SHARED.encode())
        opened.release()
        while frame := await reader.readuntil(b"\n\n"):
            if stamp := _STAMP.search(frame):
                delays.append((time.monotonic_ns() - int(stamp[1])) / 1e6)


async def push(port, subjects, pause, expected, delays):
    """Stamp each subject in turn. The time runs from when it was due, so a slow answer hides nothing."""
    delays.clear()
    start, turns = time.monotonic_ns(), enumerate(subjects, 1)

    async def one():
        async with connection(port) as call:
            for index, subject in turns:
                due = start + int(index * pause * 1e9)
                await asyncio.sleep((due - time.monotonic_ns()) / 1e9)
                await call(request("/v1/events", fact(subject, "stamp", f"t{due}t")))

    await asyncio.gather(*(one() for _ in range(CONNECTIONS)))
    deadline = time.monotonic() + 10
    while len(delays) < expected and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    return f"{len(delays):,} of {expected:,} arrived, {quantiles(delays)}"


async def hammer(port, messages, seconds):
    """The rate, and each request's milliseconds, with every connection asking again as soon as it can."""
    times, start = [], time.monotonic()

    async def one():
        async with connection(port) as call:
            while (began := time.monotonic()) < start + seconds:
                await call(messages[len(times) % len(messages)])
                times.append((time.monotonic() - began) * 1000)

    await asyncio.gather(*(one() for _ in range(CONNECTIONS)))
    return len(times) / (time.monotonic() - start), times


def quantiles(milliseconds):
    return f"p50 {quantile(milliseconds, 0.5):.1f} ms, p99 {quantile(milliseconds, 0.99):.1f} ms"


def history(subject):
    call = {"tool": "get_order", "arguments": {"order_id": 7}, "ok": True, "result": "shipped"}
    calls = [{"type": "tool_call", "subject": subject, "payload": call}] * 5
    return [*(fact(subject, f"fact {n}", f"value {n}") for n in range(5)), *calls]


async def measure(port, gateway, count, seconds):
    subjects = [f"ticket/{index}" for index in range(count)]
    async with connection(port) as call:
        await call(request("/v1/events?wait=true", [event for each in subjects for event in history(each)]))
    opened, delays = asyncio.Semaphore(0), []
    streams = [asyncio.create_task(subscribe(port, each, opened, delays)) for each in subjects]
    for _ in streams:
        await opened.acquire()
    stamped = [subjects[index % count] for index in range(int(PUSH_RATE * seconds))]
    print(f"POST to push, {PUSH_RATE}/s:", await push(port, stamped, 1 / PUSH_RATE, len(stamped), delays))
    print(f"POST to push, one event to all {count:,}:", await push(port, [SHARED] * 5, 1, 5 * count, delays))
    loads = {
        "GET /healthz": [request("/healthz")],
        "GET /v1/context": [request(f"/v1/context/{each}") for each in subjects],
        "POST /v1/check": [request("/v1/check", {"subject": each, "tool": "refund"}) for each in subjects],
        "POST /v1/events": [request("/v1/events", fact(f"other/{n}", "n", n)) for n in range(count)],
    }
    floor = None
    for name, messages in loads.items():
        before = sum(gateway.cpu_times()[:2])
        rate, times = await hammer(port, messages, seconds)
        cost = (sum(gateway.cpu_times()[:2]) - before) / len(times) * 1e6
        floor = floor or rate
        figures = f"{rate:,.0f}/s ({rate / floor:.2f}), {quantiles(times)}, {cost:,.0f} µs of its CPU each"
        print(f"{name}, {CONNECTIONS} connections: {figures}")
    print(f"Subscribers still connected: {sum(not stream.done() for stream in streams):,} of {count:,}")
    for stream in streams:
        stream.cancel()


def measure_memory(rig, port, gateway, subjects):
    """The subjects go straight to Kafka, so that only the mirror holds them."""

    async def settle():
        async with connection(port) as call:
            await call(request("/v1/events?wait=true", []))

    for step in range(4):
        names = (f"doc/{step}-{index}" for index in range(subjects // 4))
        rig.load((name, json.dumps(fact(name, "text", f"{name} " * 60)).encode()) for name in names)
        uvloop.run(settle())
        resident = psutil.Process(gateway.pid).memory_info().rss >> 20
        print(f"Resident memory with {(step + 1) * (subjects // 4):,} more subjects: {resident} MiB")


@click.command()
@click.option("--brokers", help="A Kafka on this machine. By default, one is started.")
@click.option("--subscribers", default=1_000, show_default=True, type=click.IntRange(1, 5_000))
@click.option("--seconds", default=10.0, show_default=True, help="How long each load lasts.")
@click.option("--subjects", default=400_000, show_default=True, help="How many the memory figures go up to.")
def main(brokers, subscribers, seconds, subjects):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 8_192), hard))
    with contextlib.ExitStack() as cleanup:
        rig, (port,) = cleanup.enter_context(Rig(brokers or start_kafka(cleanup))), free_ports(1)
        data = rig.directory / "gateway"
        gateway = rig.start(sys.executable, "-m", "contextloop", "serve", "--port", port, "--data", data)
        wait_until_ready(gateway, rig.start_worker("fast"), rig.start_worker("slow"))
        uvloop.run(measure(port, psutil.Process(gateway.pid), subscribers, seconds))
        measure_memory(rig, port, gateway, subjects)


if __name__ == "__main__":
    main()
