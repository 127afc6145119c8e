"""Logs for the report's tests, and a reader of what a report holds."""

import base64
import json
import re
import zlib

from callgym.rollout import Change, GoalCheck, ReferenceCall, ToolTraits
from tests.diagnose.audit.planted import conversation

_SCRIPTS = "</script><img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>"
MARKUP = _SCRIPTS + "<!--{{7*7}}&a=%41+#$\\x$日本"
TERMINAL = "\x1b[2J\x1b]0;title\x07[bold red]shout[/]"


def saying(text):
    """Rollouts with the text in every place that a log can put one."""
    change = Change(text, text, "changed", {text: text}, {text: 1})
    return [
        conversation(
            f"{text}{task}",
            success,
            [(text, {text: text}, f"Error: {text}")] * 3 + [(text, {text: text}, text)],
            opening=text,
            closing=text,
            id=text,
            step=task % 2,
            group=text,
            goal=[GoalCheck("state", text, success, detail=text)],
            reference=[ReferenceCall(text, {text: 1})],
            notes=[text],
            policy=text,
            traits={text: ToolTraits(True)},
            diff=[change],
            strays=[change],
            reward=success + task / 20 * (not success),
            components={text: task * (not success)},
            settings={"api_key": "sk-not-for-output"},
        )
        for task in range(10)
        for success in (True, False)
    ]


class Contents:
    """What a report has packed: its `rows` as columns, and the positions of the rollouts that it `holds` in full."""

    def __init__(self, path):
        self.html = path.read_text(encoding="utf-8")
        parts = re.findall(r'<script type="text/plain"[^>]*>(.*?)</script>', self.html)
        self.texts = [zlib.decompress(base64.b64decode(part)).decode() for part in parts]
        self.rows, contents, *blocks = map(json.loads, self.texts)
        self._entries = [entry for block in blocks for entry in block]
        self.holds = dict(contents["entries"])

    def rollout(self, position):
        def resolved(value):
            return self._entries[value["$"]] if "$" in value else value

        return json.loads(json.dumps(self._entries[self.holds[position]]), object_hook=resolved)
