from __future__ import annotations

import ctypes
import sys
import winreg
from contextlib import suppress

from .quoting import windows_command

assert sys.platform == "win32"

SHELL, END_OF_INPUT = "powershell", "Ctrl+Z and Enter"
NEEDS_DISPLAY = False
_ERROR_ICON = 0x10


def split_command(text: str) -> list[str]:
    split, count = ctypes.WinDLL("shell32").CommandLineToArgvW, ctypes.c_int()
    split.restype = ctypes.POINTER(ctypes.c_wchar_p)
    arguments = split(f"program {text}", ctypes.byref(count))  # The first word would follow other rules.
    words: list[str] = arguments[1 : count.value]
    ctypes.windll.kernel32.LocalFree(arguments)
    return words


def command_line(*arguments: object) -> str:
    return windows_command([str(argument) for argument in arguments])


def for_the_shell(line: str) -> str | bytes:
    return line


def name_in_taskbar(name: str) -> None:
    ctypes.windll.shell32.SetCurrentProcessExplicitAppUserModelID(name)  # It would show Python's icon otherwise.


def show_if_unread(text: str) -> None:
    if not sys.stderr:
        ctypes.windll.user32.MessageBoxW(None, text, "ortdoctor", _ERROR_ICON)


def has_proxy_script() -> bool:
    name = r"Software\Microsoft\Windows\CurrentVersion\Internet Settings"
    with suppress(OSError), winreg.OpenKey(winreg.HKEY_CURRENT_USER, name) as key:
        return bool(winreg.QueryValueEx(key, "AutoConfigURL")[0])
    return False
