"""The error raised for a mistake that the user can put right."""

from collections.abc import Collection
from importlib import import_module
from typing import Any


class InputError(ValueError):
    """A file or a setting cannot be used. The message says where, why and what to do."""


def optional_module(name: str, extra: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(
            f'This needs the {extra} extra. In the firearmstats folder, run: pip install ".[{extra}]"'
        ) from error


def require_within(setting: str, value: float, lowest: float, highest: float) -> None:
    if not lowest <= value <= highest:
        raise InputError(f"{setting} must be from {lowest:,} to {highest:,}, not {value:,}.")


def require_choice(setting: str, value: str, choices: Collection[str]) -> None:
    """Refuse a value that is not one of the choices."""
    if value not in choices:
        raise InputError(f"{setting} cannot be {value!r}. Choose one of: {', '.join(choices)}.")
