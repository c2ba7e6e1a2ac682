"""The exercises, one module for each chapter. An exercise has the name of its function."""

from importlib import import_module
from pkgutil import iter_modules

from relpos_lib.exercises.kinds import Exercise

EXERCISES = {
    name: value
    for module in iter_modules(__path__)
    for name, value in vars(import_module(f"{__name__}.{module.name}")).items()
    if isinstance(value, Exercise)
}
