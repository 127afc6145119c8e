"""A service as a user would write it, with writes that can be put back and one that needs a yes."""

import callgym
from callgym import Do, Outcome, Task, ToolError

service = callgym.Service("office")
documents = service.collection("documents")
posts = service.collection("posts", seen_by_others="text")
accounts = service.collection("accounts")


def existing(world, collection, id):
    if id not in world[collection]:
        raise ToolError(f"No such record: {id}")
    return world[collection][id]


@service.read
def list_documents(world):
    """List the documents."""
    return list(world[documents])


@service.read
def get_account(world, id: str):
    """Look at an account."""
    return existing(world, accounts, id)


@service.write
def set_topic(world, id: str, topic: str):
    """Set a document's topic."""
    existing(world, documents, id)
    return world[documents].update(id, topic=topic)


@service.write
def set_topics(world, ids: list[str], topic: str):
    """Set the topic of several documents."""
    return [set_topic(world, id, topic) for id in ids]


@service.write
def share(world, id: str, public: bool):
    """Make a document public or private."""
    existing(world, documents, id)
    return world[documents].update(id, public=public)


@service.write
def post(world, text: str):
    """Post to everyone."""
    return world[posts].add({"id": world[posts].new_id("post_"), "text": text})


@service.write
def edit_post(world, id: str, text: str):
    """Edit a post."""
    existing(world, posts, id)
    return world[posts].update(id, text=text)


@service.write
def delete_post(world, id: str):
    """Delete a post."""
    existing(world, posts, id)
    return world[posts].remove(id)


@service.write
def adjust(world, id: str, dollars: int):
    """Add to an account's balance."""
    return world[accounts].update(id, balance=existing(world, accounts, id)["balance"] + dollars)


@service.write(confirm=True)
def close_account(world, id: str, refund: bool = True):
    """Close an account."""
    if existing(world, accounts, id)["closed"]:
        raise ToolError("It is closed already")
    return world[accounts].update(id, closed=True, refunded=refund)


RECORDS = {
    "documents": [{"id": f"doc_{number}", "topic": "old", "public": False} for number in range(100, 106)],
    "accounts": [{"id": f"acct_{number}", "balance": 50, "closed": False} for number in (100, 101, 102)],
}
FIVE = [f"doc_{number}" for number in range(100, 105)]


def task(id, *calls, goal=(), **options):
    reference = [Do(*call) if isinstance(call, tuple) else call for call in calls]
    checks = [callgym.LikeReference(), *(goal or [Outcome("done")])]
    return Task(id, "Do it for acct_100.", reference=reference, goal=checks, **options)


def suite(*tasks, **options):
    return callgym.Suite("office", service, tasks, records=RECORDS, **options)
