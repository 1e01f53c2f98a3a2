"""Classes from outside the package, named as `module:Class`."""

import pkgutil
from typing import TypeVar

from pupiltune_spaces.errors import InputError

Base = TypeVar("Base")


def users_class(name: str, base: type[Base], title: str = "") -> type[Base]:
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{name} cannot be imported ({error}). Install its package") from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{name} must be a subclass of {title}")
    return found
