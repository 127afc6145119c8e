"""Ways into trainers. Each submodule imports its own trainer; this package imports none."""

from callgym.trainers.curriculum import Curriculum

__all__ = ["Curriculum"]
