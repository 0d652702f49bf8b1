"""What the emulation says will load is what Wine's loader loads."""

import os
import random
import uuid

from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.windows import WindowsFolders, WindowsProcess
from tests.support import wine
from tests.support.binaries import X64, X86, write_pe
from tests.support.windows import require_tools

# Reads cases from a file: PATH, the current folder, then lines that load a library ("FLAGS NAME") or ask where one
# is ("?NAME"). An empty line ends a case. Each case has names of its own, so one process serves them all.
HOST = r"""
#include <stdio.h>
#include <windows.h>
static FILE *cases;
static wchar_t line[4096];
static int next(void) {
    char text[4096];
    if (!fgets(text, sizeof text, cases)) return 0;
    text[strcspn(text, "\n")] = 0;
    return MultiByteToWideChar(CP_UTF8, 0, text, -1, line, 4096) > 1;
}
int main(int count, char **arguments) {
    SetErrorMode(0x8003);
    cases = fopen(arguments[1], "rb");
    while (next()) {
        SetEnvironmentVariableW(L"PATH", line);
        next();
        SetCurrentDirectoryW(line);
        while (next()) {
            wchar_t path[4096], *name = line + 1;
            char text[4096];
            HMODULE module = *line == '?' ? GetModuleHandleW(name) : 0;
            if (*line != '?') {
                DWORD flags = wcstoul(line, &name, 16);
                module = LoadLibraryExW(name + 1, 0, flags);
            }
            *path = 0;
            if (module) GetModuleFileNameW(module, path, 4096);
            WideCharToMultiByte(CP_UTF8, 0, path, -1, text, sizeof text, 0, 0);
            printf("%s|", text);
        }
        puts("");
    }
}
"""
# How ORT opens a provider, how Python opens an extension, and how cuDNN opens its parts.
ALTERED, PYTHON, BY_NAME = 0x8, 0x1100, 0


def lay_out(folders, names, chance, made):
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
        for index, name in enumerate(names):
            path, draw = folder / chance.choice((name, name.upper())), chance.random()
            if draw < 0.3:
                made.append(write_pe(path, [later for later in names[index + 1 :] if chance.random() < 0.5]))
            elif draw < 0.36:
                made.append(write_pe(path, machine=X86))
            elif draw < 0.38:
                path.write_text("not a library")
                made.append(path)


def predict(folders, steps, names):
    process = WindowsProcess(Disk(fold_case=True), X64, folders)
    for flags, what in steps:
        process.open_name(what, str(what), None) if flags == BY_NAME else process.open(what, str(what))
    if any(load.failed for load in process.loads):
        return None
    found = {load.name: wine.windows_path(load.library.path).lower() for load in process.loads}
    return [found.get(name, "") for name in names]


def test_generated_layouts_load_as_predicted(tmp_path):
    require_tools()
    windows, program = wine.prefix() / "drive_c" / "windows", tmp_path / "app"
    run, made, cases, script = uuid.uuid4().hex[:6], [], [], []
    try:
        for seed in range(200):
            chance, root = random.Random(seed), tmp_path / str(seed)
            names = [f"{word}-{run}-{seed}.dll" for word in ("one", "two", "three")]
            own, current, *path = (root / name for name in ("own", "current", "first", "ö second"))
            lay_out([program, windows / "system32", windows, own, current, *path], names, chance, made)
            flags = chance.choice((ALTERED, PYTHON))
            top = own / f"top-{seed}.{'pyd' if flags == PYTHON else 'dll'}"
            steps = [(flags, write_pe(top, [name for name in names if chance.random() < 0.6]))]
            steps.insert(chance.randint(0, 1), (BY_NAME, chance.choice(names)))
            cases.append((WindowsFolders(program, windows, current, tuple(map(os.fspath, path))), steps, names))
            script += [";".join(map(wine.windows_path, path)), wine.windows_path(current)]
            script += [f"{flags:x} {what if flags == BY_NAME else wine.windows_path(what)}" for flags, what in steps]
            script += [*(f"?{name}" for name in names), ""]
        (tmp_path / "cases").write_text("\n".join(script) + "\n", encoding="utf-8")
        host = wine.build_program(HOST, program / "host.exe")
        answers = wine.run_wine(host, wine.windows_path(tmp_path / "cases")).stdout.lower().splitlines()
        rows = [line.split("|")[:-1] for line in answers]
        real = [row[2:] if all(row[:2]) else None for row in rows]
        assert [predict(*case) for case in cases] == real
        assert 15 < real.count(None) < 120
    finally:
        for path in made:
            path.unlink(missing_ok=True)
