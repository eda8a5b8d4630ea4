"""The files that ship in `geography/data`."""

from importlib.resources import files


def bundled(name: str) -> bytes:
    return (files("firearmstats.geography") / "data" / name).read_bytes()
