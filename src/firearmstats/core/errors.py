"""The error raised for a mistake that the user can put right."""

from collections.abc import Collection


class InputError(ValueError):
    """A file or a setting cannot be used. The message says where, why and what to do."""


def require_within(setting: str, value: float, lowest: float, highest: float) -> None:
    if not lowest <= value <= highest:
        raise InputError(f"{setting} must be from {lowest:,} to {highest:,}, not {value:,}.")


def require_choice(setting: str, value: str, choices: Collection[str]) -> None:
    """Refuse a value that is not one of the choices."""
    if value not in choices:
        raise InputError(f"{setting} cannot be {value!r}. Choose one of: {', '.join(choices)}.")
