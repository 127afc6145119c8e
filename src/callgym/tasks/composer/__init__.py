"""The composer, which chains an API's small parts into tasks. docs/parts.md shows how to write parts."""

from callgym.tasks.composer.draft import Draft, Named
from callgym.tasks.composer.parts import Kind, Parts, Rule
from callgym.tasks.composer.suite import Composer

__all__ = ["Composer", "Draft", "Kind", "Named", "Parts", "Rule"]
