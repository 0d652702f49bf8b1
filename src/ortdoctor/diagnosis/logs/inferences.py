"""What follows from the names and numbers in a message, for the rules' texts to use."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ortdoctor import words
from ortdoctor.diagnosis.detection_head import heads_for_count
from ortdoctor.providers import PROVIDERS
from ortdoctor.providers.log_values import container_lines

_IMPOSSIBLE_SIZE = 1 << 40
_MANY_COPIES = 50


def infer(stated: Mapping[str, str], versions: Mapping[str, str]) -> dict[str, str]:
    """The values of a message, with those that follow from them. A value that is not known is empty or absent."""
    known = {**stated, **container_lines()}
    for provider in PROVIDERS:
        known |= provider.log_values(stated, versions)
    operator, name = known.get("operator_word"), known.get("node_name") or known.get("node_word")
    if "inner_operator_word" in known:  # An If or a Loop only passes on the failure of a node inside it.
        operator, name = known["inner_operator_word"], known["inner_name"]
    if operator:
        known["node"] = f"the {operator} node" + (f" '{name}'" if name else "")
    elif name:
        known["node"] = f"the node '{name}'"
    known["many_copies"] = known["copies_number"] if int(known.get("copies_number", 0)) >= _MANY_COPIES else ""
    if size := int(known.get("bytes_number", 0)):
        known |= {"size": words.size(size)} if 0 < size < _IMPOSSIBLE_SIZE else {"impossible_size": f"{size} bytes"}
    if "count_number" in known:
        known["head"] = _head(int(known["count_number"]), known.get("wanted_shape", ""))
    return known


def _head(count: int, wanted: str) -> str:
    """Read an element count as a detection head, if the shape that was wanted looks like one."""
    assumed = [int(size) for size in re.findall(r"-?\d+", wanted)]
    if not any(size >= 525 and size % 21 == 0 for size in assumed) and not {84, 85, 116} & set(assumed):
        return ""
    heads = heads_for_count(count, assumed)[:3]
    return "; or ".join(f"{head.rows}×{head.cells}: {head.describe()}" for head in heads)
