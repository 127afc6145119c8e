"""The config file. Tables called `trl` and `peft` are passed unchanged to those libraries."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from callgym.errors import CallgymError
from callgym.files.documents import read_document, shaped
from callgym.rewards import load_reward
from callgym.sim.faults import load_faults
from callgym.tasks.generated import Levels, level_list

StageName: TypeAlias = Literal["sft", "grpo", "dpo"]
Count: TypeAlias = Annotated[int, Meta(ge=1)]
Level: TypeAlias = Annotated[int, Meta(ge=1, le=5)]
SomeLevels: TypeAlias = Level | Annotated[list[Level], Meta(min_length=1)] | None


class Section(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


_Section = TypeVar("_Section", bound=Section)


class Stage(Section, frozen=True):
    tasks: Count | None = None
    level: SomeLevels = None
    trl: dict[str, Any] = {}


class Sft(Stage, frozen=True):
    rollouts: str | None = None


class Grpo(Stage, frozen=True):
    reward: str = "outcome"
    curriculum: bool = False


class Dpo(Stage, frozen=True):
    pairs_per_task: Count = 1


class Evaluation(Section, frozen=True):
    suite: str | None = None
    split: str | None = None
    level: SomeLevels = None
    tasks: Count | None = None
    batch_size: Count = 16
    max_completion_length: Count | None = None


class Config(Section, frozen=True):
    model: str = ""
    chat_template: str | None = None
    chat_template_kwargs: dict[str, Any] = {}
    stages: tuple[StageName, ...] = ("sft", "grpo", "dpo")
    split: str | None = None
    level: SomeLevels = None
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    faults: str | None = None
    compact: bool = False
    max_turns: Count | None = None
    max_tools: Count | None = None
    max_tool_tokens: Count | None = None
    tool_search: bool = False
    peft: dict[str, Any] | None = None
    trl: dict[str, Any] = {}
    evaluation: Evaluation = field(default_factory=Evaluation)
    sft: Sft = field(default_factory=Sft)
    grpo: Grpo = field(default_factory=Grpo)
    dpo: Dpo = field(default_factory=Dpo)


def read_config(path: str | Path | None, model: str | None, level: Levels = None) -> Config:
    """The checked config. A relative path in it is looked up in the config's own folder first."""
    config = Config()
    if path is not None:
        config = _with_resolved_paths(shaped(read_document(path), Config, path), Path(path).parent)
    if model is not None:
        config = replace(config, model=_resolve(model, Path()))
    if level is not None:
        config = replace(config, level=level_list(level))
    if not config.model:
        raise CallgymError('Name a model: give `model=`, or put model = "..." in the config.')
    if len(set(config.stages)) < len(config.stages):
        raise CallgymError(f"{path}: stages names a stage twice. For another round, train from this run's last model.")
    for file in filter(None, (config.chat_template, config.sft.rollouts)):
        if not Path(file).exists():
            raise CallgymError(f"{path}: there is no file {file!r}.")
    load_reward(config.grpo.reward)
    load_faults(config.faults)
    return config


def _with_resolved_paths(config: Config, folder: Path) -> Config:
    def resolved(section: _Section, *names: str) -> _Section:
        given = {name: getattr(section, name) for name in names}
        return replace(section, **{name: _resolve(value, folder) for name, value in given.items() if value})

    return replace(
        resolved(config, "model", "chat_template", "faults"),
        evaluation=resolved(config.evaluation, "suite"),
        sft=resolved(config.sft, "rollouts"),
        grpo=resolved(config.grpo, "reward"),
    )


def _resolve(name: str, folder: Path) -> str:
    """The absolute path of `name` in `folder`. If there is no such file, as for a preset or a Hub model, `name`."""
    file, marker, attribute = name.partition(".py:")
    path = folder / Path(f"{file}.py" if marker else name).expanduser()
    return f"{path.resolve()}{marker and ':'}{attribute}" if path.exists() else name
