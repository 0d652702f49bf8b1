"""`user_path.py add|remove FOLDER` changes the user's PATH for the installer, whose strings would cut a long one."""

import os
import sys
import winreg


def main(action: str, folder: str) -> None:
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, "Environment") as key:
        try:
            before, kind = winreg.QueryValueEx(key, "Path")
        except FileNotFoundError:
            before, kind = "", winreg.REG_EXPAND_SZ
        entries = before.split(";") if before else []
        others = [entry for entry in entries if os.path.normcase(entry.rstrip("\\")) != os.path.normcase(folder)]
        if action == "remove" and others != entries:
            winreg.SetValueEx(key, "Path", 0, kind, ";".join(others))
        elif action == "add" and others == entries:
            winreg.SetValueEx(key, "Path", 0, kind, ";".join([*entries, folder]))


if __name__ == "__main__":
    main(*sys.argv[1:])
