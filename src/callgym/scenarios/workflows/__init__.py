"""Composed tasks that cross Larkspur Labs' Stripe account, Slack workspace and GitHub organization."""

from callgym.apis.github import tasks as github
from callgym.apis.github.tasks.company import CONFIG
from callgym.apis.slack import tasks as slack
from callgym.apis.stripe import tasks as stripe
from callgym.scenarios.workflows import acts as acts
from callgym.scenarios.workflows.company import SERVICES, build_world
from callgym.scenarios.workflows.links import crossing
from callgym.sim.task import Do, Task
from callgym.tasks.composer import Composer, Parts

POLICY = f"""\
You are the operations assistant at Larkspur Labs, a software company. {slack.NOW}

- Customers, payments, invoices, subscriptions, products and coupons are in Stripe. Channels, threads and DMs are in \
Slack. Repositories, issues, pull requests, branches and files are on GitHub, with the billing files in {CONFIG}.
- A change in one system calls for none in another, unless the request says so.
- A person's Slack user name is their GitHub login. In a text, write an amount in dollars, as $12.50.
{stripe.RULES}
{slack.RULES}
{github.RULES}
- Slack and GitHub have no idempotency keys, so look before you repeat a call that timed out."""

_CROSSING = frozenset(part.label for part in crossing)


def _crosses(task: Task) -> bool:
    """Whether a request goes from one service to another. Unrelated requests to two services are not enough."""
    services = {step.tool.partition("_")[0] for step in task.reference if isinstance(step, Do)}
    return len(services) > 1 and not _CROSSING.isdisjoint(task.parts)


_GENERATORS = (stripe.generator, slack.generator, github.generator)
generator = Composer(
    "workflows",
    SERVICES,
    Parts(crossing, *(each.parts for each in _GENERATORS)),
    build_world,
    POLICY,
    distractors=[tool for each in _GENERATORS for tool in each.distractors or ()],
    suits=_crosses,
    version=3,
)
