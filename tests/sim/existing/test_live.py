import asyncio

import pytest

import callgym
from callgym import Changed, Do, EpisodeOverError, Suite, Task, UnavailableError


@pytest.fixture
def bank():
    state = {}

    def reset(records):
        state.update(accounts={"ada": {"balance": 10}, **records.get("accounts", {})}, fees=0, ledger=[])

    def balance(account: str) -> int:
        """Get a balance.

        :param account: Whose.
        """
        return state["accounts"][account]["balance"]

    async def withdraw(account: str, amount: int):
        """Take money out."""
        await asyncio.sleep(0)
        if amount > balance(account):
            state["fees"] += 1
            raise ValueError("Not enough money")
        state["accounts"][account]["balance"] -= amount
        state["ledger"].append({"account": account, "amount": amount})
        return state["accounts"][account]

    def audit():
        raise ConnectionError("The database is down")

    service = callgym.wrap("bank", [balance, withdraw, audit], reset=reset, snapshot=lambda: state, writes=["withdraw"])
    take = Task("take", "Take 4.", reference=[Do("withdraw", {"account": "ada", "amount": 4})])
    own = Task(
        "own", "Look.", records={"accounts": {"bo": {"balance": 3}}}, goal=Changed("accounts", "bo", {"balance": 3})
    )
    return Suite("bank", service, [take, own])


def test_plain_and_async_functions_run_as_they_are_and_are_judged_on_the_snapshot(bank):
    for amount in (4, 5, 4):
        episode = bank.start("take")
        assert episode.call("balance", {"account": "ada"}).text == "10"
        assert episode.call("withdraw", {"account": "ada", "amount": amount}).body == {"balance": 10 - amount}
        rollout = episode.finish()
        assert rollout.success is (amount == 4) and [call.writes for call in rollout.calls] == [False, True]
    assert rollout.tools[0]["function"]["parameters"]["properties"]["account"]["description"] == "Whose."


def test_they_can_be_driven_from_inside_an_event_loop(bank):
    assert asyncio.run(_withdraw(bank)).ok


async def _withdraw(bank):
    return bank.start("take").call("withdraw", {"account": "ada", "amount": 1})


def test_what_a_failing_function_did_still_counts(bank):
    episode = bank.start("take")
    assert episode.call("withdraw", {"account": "ada", "amount": 99}).text == "Error: Not enough money"
    assert episode.call("balance", {"account": "cy"}).text == "Error: 'cy' was not found."
    assert [(change.id, change.after) for change in episode.diff()] == [("fees", {"value": 1})]


def test_an_exception_that_is_not_the_agents_mistake_leaves_it_unscored(bank):
    episode = bank.start("take")
    episode.call("audit")
    assert episode.finish().success is None


def test_a_tasks_records_reach_the_reset_hook(bank):
    episode = bank.start("own")
    assert episode.call("balance", {"account": "bo"}).body == 3 and episode.finish().success


def test_a_fork_is_unavailable_and_so_are_two_live_episodes(bank):
    first = bank.start("take")
    with pytest.raises(UnavailableError, match=r"Forking is unavailable.*`state=`"):
        first.fork()
    bank.start("take")
    with pytest.raises(EpisodeOverError, match="one at a time"):
        first.call("balance", {"account": "ada"})


def test_an_episode_of_another_suite_with_the_same_functions_ends_the_live_one(bank):
    first = bank.start("take")
    Suite("other", bank.services.values()).start()
    with pytest.raises(EpisodeOverError, match="one at a time"):
        first.call("balance", {"account": "ada"})
