"""Openings and checks that many stories share."""

from kit import reads


def finish_task(client, name, rounds=4):
    """One user turn in which the model reads some files. Returns the reads."""
    calls = reads(name, rounds)
    client.turn(f"Work on {name}", *calls, answer=f"Finished {name}.")
    return calls


def two_tasks(client):
    """An old task and a recent one."""
    return finish_task(client, "login"), finish_task(client, "docs")


def seen(client, calls):
    return [call for call in calls if client.sees(call)]


def untouched(client):
    """Whether the provider got the client's last request byte for byte."""
    return client.world.provider.last.request.body == client.last_request.body


def tokens(client):
    return client.exchanges[-1].usage.input
