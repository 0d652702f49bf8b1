"""Starts a program, passes its streams and signals through, and looks at it from outside. No code is put into it.

Each system offers the same two functions:

`observe(program, scratch, look) -> Outside` returns when the program has ended. It raises OSError only if the program
cannot start: a way of looking that fails becomes a blind spot. `scratch` is an empty private folder, which the caller
deletes. `look()` is called several times a second, and returns True to have the program stopped. If it raises, the
program is left running, no longer watched, and the exception is passed on.

`end_as(status)` ends this process as the program ended.
"""

import sys

if sys.platform == "win32":
    from ortdoctor.observation.platforms.windows import end_as, observe
else:
    from ortdoctor.observation.platforms.linux import end_as, observe

__all__ = ["end_as", "observe"]
