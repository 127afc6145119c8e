"""Saving the loop's rollouts, since verl's dump of a training step has only text and the total."""

import logging
import os
import threading
from contextlib import closing
from functools import cache
from pathlib import Path
from uuid import uuid4

from callgym.files.writing import Log, WriteError
from callgym.rollout import Rollout

_log = logging.getLogger(__name__)
_WRITING = threading.Lock()


def save(rollout: Rollout, folder: Path) -> None:
    """Append a rollout to this process's file for its step. No two workers share a file, so none waits for another."""
    line = rollout.to_json()
    try:
        with _WRITING, closing(Log(folder / str(rollout.step) / _file_name(os.getpid()))) as log:
            log.append(line)
    except WriteError as error:
        # verl would drop the whole group from training.
        _log.warning("A rollout of task %s was not saved: %s", rollout.task_id, error)


@cache
def _file_name(process: int) -> str:
    """A random name, since workers on two nodes may have one process id."""
    return f"{uuid4().hex}.jsonl"
