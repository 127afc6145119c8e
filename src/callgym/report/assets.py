"""The page's script and styles, each joined from its source files."""

import re
from importlib.resources import files

_FOLDER = files("callgym.report")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)
_STYLES = ("theme", "layout", "overview", "lists", "rollout")


def script() -> str:
    """The modules as one, each after those that it imports. So no two may declare the same name at the top.

    They become the body of a function, since Safari supports `await` outside one only in part.
    """
    sources: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in sources:
            source = (_FOLDER / "script" / name).read_text(encoding="utf-8")
            for imported in _IMPORT.findall(source):
                add(imported)
            sources[name] = _EXPORT.sub("", _IMPORT.sub("", source))

    add("main.js")
    return "\n".join(['(async () => {\n"use strict";', *sources.values(), "})();"])


def styles() -> str:
    return "\n".join((_FOLDER / "styles" / f"{name}.css").read_text(encoding="utf-8") for name in _STYLES)
