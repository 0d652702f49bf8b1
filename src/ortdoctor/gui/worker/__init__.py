"""The engine's side of the window: it runs in a process of its own, and never imports Qt.

A thread would share the interpreter's lock with the window, which importing NumPy or parsing a large model holds for
longer than a frame. `tasks` and `line` are light enough for the window to import; the other modules are not.
"""
