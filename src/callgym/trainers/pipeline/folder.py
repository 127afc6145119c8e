"""One stage's folder. Its files record the stage's progress, so each is written atomically."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from callgym.errors import CallgymError
from callgym.files.documents import read_document
from callgym.files.writing import write_json
from callgym.runner.versions import Edition, require_same_tasks
from callgym.sim.suite import Suite
from callgym.trainers.folders import batch_files

CODE_HASH = "code_hash"


@dataclass(frozen=True)
class StageFolder:
    path: Path

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def held_out(self) -> Path:
        return self.path / "held-out.jsonl"

    @property
    def rollouts(self) -> Path:
        return self.path / "rollouts"

    @property
    def _settings(self) -> Path:
        return self.path / "settings.json"

    @property
    def _has_work(self) -> bool:
        return any((self.model.exists(), self.held_out.exists(), self.last_checkpoint(), batch_files(self.rollouts)))

    def last_checkpoint(self) -> Path | None:
        """The newest complete checkpoint. The trainer writes its state last, so one without it was interrupted."""
        whole = [state.parent for state in self.path.glob("checkpoint-*/trainer_state.json") if state.stat().st_size]
        return max(whole, key=lambda path: int(path.name.rpartition("-")[2]), default=None)

    def require_tasks(self, section: str, suite: Suite) -> None:
        """Raise if the folder holds work on an older version of the suite that a section of its settings names."""
        require_own_file(self._settings, "chat_template_kwargs")
        stored = read_document(self._settings).get(section, {}) if self._has_work and self._settings.exists() else {}
        if stored.get("suite") == suite.name:
            edition = Edition(stored["version"], stored["data"])
            require_same_tasks(str(self.path), edition, suite, "Give another `out=`.")

    def require_settings(self, settings: Mapping[str, Any], force: bool = False) -> None:
        """Raise if the folder holds work done with other settings or, unless `force`, with other code."""
        require_own_file(self._settings, "chat_template_kwargs")
        if not self._has_work:
            return
        if not self._settings.exists():
            raise CallgymError(f"{self.path} holds work that callgym train did not do. Give another `out=`.")
        before, now = read_document(self._settings), msgspec.json.decode(msgspec.json.encode(settings))
        old_code, new_code = before.pop(CODE_HASH, None), now.pop(CODE_HASH, None)
        if old_code not in (None, new_code) and not force:
            raise CallgymError(
                f"{self.path} was made before your suite's or reward's code changed. Give another `out=`, or resume "
                "anyway with `force=True`."
            )
        for difference in _differences(before, now, ""):
            raise CallgymError(
                f"{self.path} was made with other settings: {difference}. Put that back, give another `out=`, or "
                "remove this stage's folder and those of the stages after it."
            )

    def begin(self, settings: Mapping[str, Any]) -> None:
        write_json(self._settings, settings)


def require_own_file(path: Path, key: str) -> None:
    """Raise if the file exists but lacks `key`, a top-level key that the pipeline always writes."""
    if path.exists() and not (path.is_file() and f'\n  "{key}": '.encode() in path.read_bytes()):
        raise CallgymError(f"{path} was not written by callgym train. Give another `out=`.")


def _differences(before: Any, now: Any, place: str) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for key in before | now:
            yield from _differences(before.get(key), now.get(key), f"{place}.{key}")
    elif before != now:
        yield f"{place[1:]} was {repr(before)[:80]} and is now {repr(now)[:80]}"
