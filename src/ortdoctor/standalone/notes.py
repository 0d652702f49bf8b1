"""How our code in a watched program tells the record what it did there. With no watcher, a note goes nowhere."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# About a session. A note made while a session is being created needs no `session`: it is about that one.
MOVED = "moved"  # provider: it asked for no GPU, and was given this one.
DEVICE = "device"  # device: the kinds that a provider which can also take the processor was left to choose from.
REFUSED = "refused"  # provider, error, output: the GPU would not take the model, which is left on the CPU.
CPU_WON = "cpu-won"  # It could have had a GPU, and `model tune` has found the CPU to be better for its model.
FELL_BACK = "fell-back"  # finding, as JSON: a Session has gone to the CPU.
CAME_BACK = "came-back"  # A Session is on its GPU again.
# About the program.
OUT_OF_REACH = "out-of-reach"  # package, option, reason: a pack, --prefer-gpu or --fallback cannot serve that package.

# The hook imports this folder under another name than the library does, so each could have its own copy of a list.
LISTENER = "_ortdoctor_listener"


def note(kind: str, session: object = None, **facts: Any) -> None:
    """`facts` must be fit for JSON. This never raises."""
    listener = getattr(sys, LISTENER, None)
    if listener:
        listener(kind, session, facts)


def say(text: str) -> None:
    """To the program's user. A standard error that is closed, full or absent must not stop the program."""
    try:
        if sys.stderr:
            print(f"ortdoctor: {text}", file=sys.stderr)
    except (OSError, ValueError):
        pass
