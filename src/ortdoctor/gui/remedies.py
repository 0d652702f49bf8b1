"""A remedy names commands. In the window, those that have a button or a page are called by its name."""

from __future__ import annotations

import re

ACTIONS = {
    "validate": "Retry validation",
    "setup": "Set up",
    "fix": "Fix",
    "undo": "Undo the fix",
    "check": "Check an app",
    "model check": "Check a model",
    "model repair": "Repair",
    "model run": "Try on my GPU",
    "report": "Copy report",
    "packs import": "Import",
    "packs list": "Packs",
    "packs use": "Packs",
}
_NAMES = "|".join(ACTIONS)
# In back quotes, or after a colon and up to the end of the line.
_COMMAND = re.compile(
    rf"(?P<verb>\b(?:[Rr]un|use):? )?(?:`ortdoctor (?P<quoted>{_NAMES})(?P<flags>[^`]*)`"
    rf"|(?<=: )ortdoctor (?P<bare>{_NAMES})(?P<rest>(?: .*)?)$)",
    re.MULTILINE,
)
_NOT_IN_THE_WINDOW = re.compile(r" --(?!pack\b|undo\b)")


def in_window_words(remedy: str) -> tuple[str, list[str]]:
    """The remedy for someone with no terminal, and the keys of the `ACTIONS` that it names."""
    named = []

    def reword(match: re.Match[str]) -> str:
        action, flags = match["quoted"] or match["bare"], match["flags"] or match["rest"] or ""
        if _NOT_IN_THE_WINDOW.search(flags):
            return match[0]
        named.append(action := "undo" if " --undo" in flags else action)
        verb = ("Use " if match["verb"][0] == "R" else "use ") if match["verb"] else "use " * bool(match["bare"])
        return f"{verb}“{ACTIONS[action]}”{'.' * bool(match['bare'])}"

    return re.sub(r"`([^`\n]+)`", r"“\1”", _COMMAND.sub(reword, remedy)), named
