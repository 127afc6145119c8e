"""A suite as verl's dataset. A row says how to start its episode, so a worker needs no other setting."""

import os
from dataclasses import fields, replace
from functools import cache
from typing import Any

import msgspec

from callgym.errors import CallgymError
from callgym.files.imports import import_attribute
from callgym.redaction import redacted_settings
from callgym.runner.endpoint import Endpoint
from callgym.runner.session import Session
from callgym.runner.versions import Edition, require_same_tasks
from callgym.sim.faults import Faults, FaultSpec, load_faults
from callgym.sim.suite import Suite
from callgym.tasks.catalogue import load
from callgym.trainers.setup import JudgeModel, TrainingSetup, UserModel
from callgym.trainers.stepping import require_own_state

NAME = "callgym"


class _Stored(msgspec.Struct):
    """The settings in a row."""

    source: dict[str, Any]
    version: tuple[int, str | None]
    held_out: bool
    seed: int
    faults: Faults | None
    compact: bool
    max_turns: int | None
    user: dict[str, Any] | str | bool = False
    judge: dict[str, Any] | str | bool = False


def dataset_rows(
    suite: Suite,
    *,
    held_out: bool = False,
    seed: int = 0,
    faults: FaultSpec = None,
    compact: bool = False,
    max_turns: int | None = None,
    user: UserModel = None,
    judge: JudgeModel | str = None,
) -> list[dict[str, Any]]:
    """A row for each task.

    Args:
        suite: From `callgym.load`, by a name or path that each of verl's workers can load too.
        held_out: Meet the same ids and faults at every step, as validation should. In training they change.
        faults: `flaky`, `hostile`, a file, or a list of faults as mappings.
        compact: Shorten results, to save tokens.
        max_turns: In place of the suite's cap.
        user: An `Endpoint` to play the user. With False, the agent gets the user's whole brief instead.
        judge: An `Endpoint`, or a `Judge` as `module:attr`. With False, the tasks that need one are left out.

    A row holds no key. The workers send `CALLGYM_USER_API_KEY` to the user's server or, with no user, the judge's.
    """
    require_own_state(suite, "verl")
    if suite.source is None:
        raise CallgymError("verl's workers load the suite themselves, so get it from callgym.load('module:attr').")
    setup = TrainingSetup(seed=seed, max_turns=max_turns, user=user, judge=_model(judge))
    version, models = (suite.version, suite.data_hash), (_storable(user), _storable(judge))
    # As text, since Parquet would give unlike objects each other's keys.
    stored = msgspec.json.encode(
        _Stored(suite.source, version, held_out, seed, load_faults(faults), compact, max_turns, *models)
    )
    return [
        {
            "data_source": suite.name,
            "agent_name": NAME,
            "prompt": setup.start(suite, task).episode.messages or [{"role": "user", "content": ""}],
            "reward_model": {"style": "rule", "ground_truth": task},
            "extra_info": {"index": index, "task_id": task, NAME: stored.decode()},
        }
        for index, task in enumerate(setup.tasks(suite))
    ]


def start(extra_info: Any, step: int) -> tuple[Session, TrainingSetup, bool]:
    """A row's session, its setup, and whether it is held out. A group shares a step, and so its ids and faults."""
    if not (extra_info or {}).get(NAME):
        raise CallgymError("This row names no suite. Make the dataset with callgym.trainers.verl.dataset_rows.")
    suite, setup, held_out = _loaded(extra_info[NAME])
    return setup.start(suite, extra_info["task_id"], 0 if held_out else step), setup, held_out


@cache
def _loaded(text: str) -> tuple[Suite, TrainingSetup, bool]:
    stored = msgspec.json.decode(text, type=_Stored)
    suite = load(**stored.source)
    require_same_tasks("This dataset", Edition(*stored.version), suite, "Make it again.")
    same = {name: getattr(stored, name) for name in ("seed", "faults", "compact", "max_turns")}
    models = [_model(stored.user), _model(stored.judge)]
    # The key is for one server: the user's or, with no user, the judge's.
    home = next((each.base_url for each in models if isinstance(each, Endpoint)), None)
    key = os.environ.get("CALLGYM_USER_API_KEY")
    user, judge = (replace(x, api_key=key) if isinstance(x, Endpoint) and x.base_url == home else x for x in models)
    return suite, TrainingSetup(**same, user=user, judge=judge), stored.held_out


def _storable(model: object) -> dict[str, Any] | str | bool:
    """A user or a judge as a row holds it. A dataset is saved and shared, so a secret is refused."""
    if not isinstance(model, Endpoint):
        if model and not isinstance(model, str):
            raise CallgymError("verl's workers load the judge themselves, so give it as `judge='module:attr'`.")
        return model if isinstance(model, str) else False
    settings = {each.name: getattr(model, each.name) for each in fields(model) if each.init}
    if redacted_settings(settings) != settings:
        raise CallgymError(
            f"The endpoint of {model.model} holds a key, which would be saved in the dataset. Leave it out, and set "
            "CALLGYM_USER_API_KEY for verl's workers."
        )
    return settings


def _model(stored: Any) -> Any:
    if isinstance(stored, dict):
        return Endpoint(**stored)
    return import_attribute(stored) if isinstance(stored, str) else stored
