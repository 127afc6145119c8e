"""Families in a task file: entries whose parameters are drawn from the world, so that each gives many tasks."""

from callgym.tasks.families.family import Family
from callgym.tasks.families.suite import with_families

__all__ = ["Family", "with_families"]
