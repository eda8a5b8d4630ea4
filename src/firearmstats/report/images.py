"""Charts as images. Nothing is fetched, and no script ends up in a page."""

import copy
import textwrap
from dataclasses import dataclass
from typing import Any

import vl_convert

from firearmstats.core.result import Chart

_PHONE_WIDTH = 290


@dataclass(frozen=True)
class Picture:
    description: str
    wide: str
    narrow: str
    """The same chart laid out for a phone, so that its words stay legible."""

    def png(self) -> bytes:
        return vl_convert.svg_to_png(self.wide, scale=2)


def _for_phone(wide: dict[str, Any]) -> dict[str, Any]:
    spec = copy.deepcopy(wide)
    if "facet" in spec:
        spec["columns"], spec["spec"]["width"] = 2, _PHONE_WIDTH // 2 - 12
    else:
        spec["width"] = _PHONE_WIDTH - spec.get("usermeta", {}).get("label_width", 0)
    for part, letters in (("text", 40), ("subtitle", 56)):
        spec["title"][part] = textwrap.wrap(" ".join(spec["title"][part]), letters)
    return spec


def picture(chart: Chart) -> Picture:
    spec = chart.to_dict(validate=False)
    wide, narrow = (vl_convert.vegalite_to_svg(layout, allowed_base_urls=[]) for layout in (spec, _for_phone(spec)))
    return Picture(spec["description"], wide, narrow)
