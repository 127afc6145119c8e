"""The log formats. To add one, subclass `LogFormat` in a file of its own and list it here."""

import functools
import pkgutil

from callgym.formats.base import LogFormat

# Named by string, since benchmarks are a higher layer. Reading any log imports them all, so they must import little.
_FORMATS = (
    "callgym.formats.native:NativeFormat",
    "callgym.benchmarks.tau2.log:Tau2Format",
    "callgym.benchmarks.tau.log:TauFormat",
    "callgym.formats.producers.trl:TrlFormat",
    "callgym.formats.producers.verl:VerlFormat",
    "callgym.formats.chat:ChatFormat",
)


@functools.cache
def log_formats() -> list[type[LogFormat]]:
    """The formats in the order in which they are tried. The last recognises everything."""
    return [pkgutil.resolve_name(name) for name in _FORMATS]
