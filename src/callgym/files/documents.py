"""Reading the YAML and TOML files that users write, with errors that name the file, the place and the cause."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import msgspec.inspect

from callgym.errors import CallgymError, suggestion

Shape = TypeVar("Shape")

MAX_VALUES = 20_000_000


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise CallgymError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise CallgymError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None


def read_document(path: str | Path) -> Any:
    """The values in a TOML or JSON file, by its suffix, or else in a YAML one."""
    path = Path(path)
    text = read_text(path)
    try:
        if path.suffix.lower() == ".toml":
            return msgspec.toml.decode(text)
        return msgspec.json.decode(text) if path.suffix.lower() == ".json" else parse_yaml(text)
    except RecursionError:
        raise CallgymError(f"{path}: nested too deeply.") from None
    except ValueError as error:
        raise CallgymError(f"{path}: {error}") from None


def parse_yaml(text: str) -> Any:
    """The values in YAML 1.2 text. `no`, `12:30`, dates and numbers with a leading zero stay text."""
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import SafeConstructor
    from ruamel.yaml.error import YAMLError

    class Constructor(SafeConstructor):
        pass

    def integer(constructor: SafeConstructor, node: Any) -> Any:
        return node.value if re.fullmatch(r"0\d+|\+\d+|.*_.*", node.value) else constructor.construct_yaml_int(node)

    Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)
    Constructor.add_constructor("tag:yaml.org,2002:int", integer)
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = Constructor
    try:
        document = reader.load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        if not mark:
            raise ValueError(str(error)) from None
        hint = " Put a value that has ${...} in quotes." if text.startswith("${", mark.index - 1) else ""
        raise ValueError(f"line {mark.line + 1}: {getattr(error, 'problem', '')}.{hint}") from None
    if _count(document, {}) > MAX_VALUES:
        raise ValueError(f"its aliases expand to more than {MAX_VALUES:,} values.")
    return document


def _count(value: Any, known: dict[int, int]) -> int:
    if not isinstance(value, dict | list):
        return 1
    if id(value) not in known:
        known[id(value)] = 1 + sum(
            _count(item, known) for item in (value.values() if isinstance(value, dict) else value)
        )
    return known[id(value)]


def shaped(document: Any, shape: type[Shape], source: object) -> Shape:
    """A document as a msgspec type. An unknown key or choice is an error that suggests the right one."""
    try:
        return msgspec.convert(document, shape)
    except msgspec.ValidationError as error:
        message = str(error).replace("`$.", "`")
        raise CallgymError(f"{source}: {message}.{_hint(str(error), shape)}") from None


def _hint(message: str, shape: Any) -> str:
    """For an unknown key or choice, the nearest one that is allowed in that place, or where the key belongs."""
    if not (unknown := re.search(r"unknown field `(.*?)`|Invalid (?:enum )?value '(.*?)'", message)):
        return ""
    at = re.search(r" - at `\$([^`]*)`$", message)
    place = tuple(re.findall(r"\.([^.\[]+)", at[1])) if at else ()
    types = list(_types(msgspec.inspect.type_info(shape), (), ()))
    here = [info for where, info in types if where == place]
    if unknown[1] is None:
        return suggestion(unknown[2], {str(value) for info in here for value in getattr(info, "values", ())})
    homes = [where for where, info in types if where != place and unknown[1] in _keys(info)]
    allowed = {key for info in here for key in _keys(info)} - {unknown[1]}
    hint = suggestion(unknown[1], allowed)
    if not homes or f"{unknown[1]}s" in allowed:
        return hint
    home = min((".".join(each) for each in homes), key=len)
    return f" It is a key under `{home}`.{hint}" if home else f" It is a key at the top.{hint}"


def _keys(info: Any) -> list[str]:
    return [field.encode_name for field in getattr(info, "fields", ())]


def _types(info: Any, place: tuple[str, ...], above: tuple[int, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """A type and every type inside it, each with the keys that lead to it."""
    if info is None or id(info) in above:
        return
    yield place, info
    above = (*above, id(info))
    for field in getattr(info, "fields", ()):
        yield from _types(field.type, (*place, field.encode_name), above)
    inner = [getattr(info, name, None) for name in ("type", "item_type", "value_type")]
    for each in (*inner, *getattr(info, "types", ())):
        yield from _types(each, place, above)
