"""Spec files: JSON or YAML, gzipped or not."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import msgspec

from callgym.errors import CallgymError
from callgym.files.documents import parse_yaml
from callgym.files.gzipped import suffix_of, text_of
from callgym.openapi.spec import Spec

_OUTSIDE_REF = re.compile(r"""\$ref["']?\s*:\s*["']?[^#"'\s]""")
_MARK = re.compile(r"""^["']?(?:(openapi|swagger)["']?\s*:\s*["']?[0-9]|(spec)["']?\s*:)""", re.MULTILINE)


def read_spec(source: str | Path | Mapping[str, Any] | Spec) -> Spec:
    """An OpenAPI 3.0, 3.1 or Swagger 2 spec, from a file or from a mapping such as FastAPI's `app.openapi()`."""
    if isinstance(source, Spec):
        return source
    if isinstance(source, Mapping):
        return Spec(_as_json(source), "the spec", "api")
    if re.match(r"https?:/", str(source)):
        raise CallgymError(f"{source}: a spec is never fetched. Download it, and give the file.")
    path = Path(source).expanduser()
    text = text_of(path)
    document = _parsed(path, text)
    if isinstance(document, dict) and _OUTSIDE_REF.search(text):
        _bundle(document, path.resolve())
    return Spec(document, str(path), Path(path.name.removesuffix(".gz")).stem)


def _parsed(path: Path, text: str) -> Any:
    try:
        return msgspec.json.decode(text) if suffix_of(path) == ".json" else _as_json(parse_yaml(text))
    except RecursionError:
        raise CallgymError(f"{path}: nested too deeply.") from None
    except ValueError as error:
        raise CallgymError(f"{path}: {error}") from None


def _bundle(document: dict[str, Any], root: Path) -> None:
    """Inline the files that `$ref`s name. For safety, only files in the spec's folder or below are read."""
    files: list[Any] = []
    places = {root: "#"}
    pending: list[tuple[Any, Path]] = [(document, root)]
    while pending:
        node, holder = pending.pop()
        if isinstance(node, dict) and isinstance(reference := node.get("$ref"), str):
            name, _, pointer = reference.partition("#")
            is_file = re.fullmatch(r"[^:\0]+\.(json|ya?ml)", unquote(name), re.IGNORECASE)
            file = (holder.parent / unquote(name)).resolve() if is_file else None if name else holder
            if file and file not in places and file.is_relative_to(root.parent) and file.is_file():
                # Under its stem, which names a schema that is a whole file.
                places[file] = f"#/x-files/{len(files)}/{quote(file.stem.replace('~', '~0'))}"
                files.append({file.stem: _parsed(file, text_of(file))})
                pending.append((files[-1], file))
            if file in places:
                node["$ref"] = places[file] + pointer
        if isinstance(node, dict | list):
            pending += [(each, holder) for each in (node.values() if isinstance(node, dict) else node)]
    document["x-files"] = files


def is_spec(path: str | Path) -> bool:
    """Whether a file is meant as a spec or as corrections to one, rather than as a file of tasks."""
    path = Path(path).expanduser()
    return path.is_file() and bool(_marks(path))


def is_corrections(path: Path) -> bool:
    """Whether a file holds corrections, and names their spec under `spec`."""
    return path.is_file() and _marks(path) == {"spec"}


def _marks(path: Path) -> set[str]:
    """Which of the keys `openapi`, `swagger` and `spec` a file has at its top, found without parsing all of it."""
    text = text_of(path)
    if not text.lstrip().startswith("{"):
        return {found[1] or found[2] for found in _MARK.finditer(text)}
    try:
        return {"openapi", "swagger", "spec"}.intersection(msgspec.json.decode(text, type=dict[str, msgspec.Raw]))
    except (msgspec.DecodeError, RecursionError):
        return set()


def _as_json(document: Any) -> Any:
    """A copy with only JSON's types. YAML and Python allow keys that are not strings, such as the status `200`."""
    try:
        return msgspec.json.decode(msgspec.json.encode(document))
    except TypeError as error:
        raise ValueError(f"it holds something that JSON cannot: {error}.") from None
