"""An estimate of the tokens that a tool's definition takes in a prompt, with no tokenizer."""

import json
import re
from functools import lru_cache

from callgym.sim.api.service import Operation

_TOKEN = re.compile(rb"[A-Z]?[a-z]{1,5}|[!-/:-@\[-`{-~]{1,2}|\S")
"""Up to five small letters after a capital or none, up to two punctuation marks, or any other byte but a space."""


@lru_cache(maxsize=16_384)
def tokens_of(operation: Operation) -> int:
    """The estimate for the definition as one line of JSON. It errs high, so that a budget is kept."""
    return len(_TOKEN.findall(json.dumps(operation.tool, ensure_ascii=False).encode(errors="replace")))
