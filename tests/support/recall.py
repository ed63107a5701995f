"""Things to recall."""


def write(client, subject, name, value, ttl_seconds=None, **envelope):
    client.emit("fact", subject, {"name": name, "value": value, "ttl_seconds": ttl_seconds}, **envelope)


def finish_run(client, name, summary, **options):
    with client.run(name, **options) as run:
        run.end(True, summary)


def found(client, query, **options):
    return [hit.subject for hit in client.recall(query, timeout=120, **options)]


def said(client, query, **options):
    return "\n".join(hit.text for hit in client.recall(query, timeout=120, **options))
