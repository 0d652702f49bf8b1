"""Folders that belong to this user by name, whether or not an administrator's terminal made them."""

from __future__ import annotations

import ctypes
import sys
from ctypes import wintypes
from pathlib import Path

assert sys.platform == "win32"

_security = ctypes.WinDLL("advapi32", use_last_error=True)
_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_THIS_PROCESS = wintypes.HANDLE(-1)
_TOKEN_QUERY, _TOKEN_USER, _SDDL_REVISION = 8, 1, 1


class _Attributes(ctypes.Structure):
    _fields_ = (("size", wintypes.DWORD), ("descriptor", wintypes.LPVOID), ("inherit", wintypes.BOOL))


def _check(succeeded: int, path: Path | None = None) -> None:
    if not succeeded:
        failure = ctypes.WinError(ctypes.get_last_error())
        failure.filename = path and str(path)
        raise failure


def user_sid() -> str:
    """The user's security identifier, as text. It is the same with and without elevation."""
    token, text, size = wintypes.HANDLE(), wintypes.LPWSTR(), wintypes.DWORD()
    user = (wintypes.LPVOID * 32)()  # A TOKEN_USER, which begins with a pointer to the identifier that follows it.
    _check(_security.OpenProcessToken(_THIS_PROCESS, _TOKEN_QUERY, ctypes.byref(token)))
    try:
        _check(_security.GetTokenInformation(token, _TOKEN_USER, user, ctypes.sizeof(user), ctypes.byref(size)))
        _check(_security.ConvertSidToStringSidW(wintypes.LPVOID(user[0]), ctypes.byref(text)))
        return str(text.value)
    finally:
        _kernel.LocalFree(text)
        _kernel.CloseHandle(token)


def make_own_folder(folder: Path) -> None:
    """Create a folder for this user, the system and the administrators alone. What is made in it inherits that."""
    rights = "D:P" + "".join(f"(A;OICI;FA;;;{who})" for who in (user_sid(), "SY", "BA"))
    descriptor = wintypes.LPVOID()
    convert = _security.ConvertStringSecurityDescriptorToSecurityDescriptorW
    _check(convert(rights, _SDDL_REVISION, ctypes.byref(descriptor), None))
    try:
        attributes = _Attributes(ctypes.sizeof(_Attributes), descriptor, False)
        _check(_kernel.CreateDirectoryW(str(folder), ctypes.byref(attributes)), folder)
    finally:
        _kernel.LocalFree(descriptor)
