"""Runs `observe` in a process of its own, as the command line does. As a program: `watching.py FILE COMMAND...`."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path


class Watcher:
    """`command` watches a program, and ends as it does. The file `stop` makes `look` ask for the program's end."""

    def __init__(self, folder):
        self.folder, self.stop, self._seen = folder, folder / "stop", folder / "seen"

    def command(self, *program):
        return [sys.executable, __file__, str(self._seen), *map(str, program)]

    @property
    def seen(self):
        return pickle.loads(self._seen.read_bytes())

    def run(self, *program, env=None, **options):
        """What was seen. `env` is added to this process's environment, and `done` has what reached the user."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        self._seen.unlink(missing_ok=True)
        settings = os.environ | (env or {})
        self.done = subprocess.run(self.command(*program), env=settings, cwd=self.folder, timeout=120, **options)
        assert self._seen.exists(), self.done
        assert self.done.returncode == self.seen.status
        return self.seen


def compiled(path, source, *flags):
    """A library if its name has `.so` in it, and else a program."""
    headers = "".join(f"#include <{name}.h>\n" for name in ["dlfcn", "signal", "stdio", "stdlib", "string", "unistd"])
    kind = ["-shared", "-fPIC"] if ".so" in path.name else []
    compiler, language = ("g++", "c++") if "throw" in source else ("cc", "c")
    command = [compiler, "-w", "-O1", *kind, "-o", path, "-x", language, "-", "-x", "none", "-Wl,--no-as-needed"]
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([*command, *flags], input=headers + source, text=True, check=True)
    return path


if __name__ == "__main__":
    import logging

    from ortdoctor.facts.processes import Program
    from ortdoctor.observation.platforms import end_as, observe
    from ortdoctor.trace import log

    seen = Path(sys.argv[1])
    log.addHandler(logging.FileHandler(seen.with_name("debug.log"), delay=True))
    program = Program((shutil.which(sys.argv[2]), *sys.argv[3:]), dict(os.environ))
    outside = observe(program, seen.parent, seen.with_name("stop").exists)
    seen.write_bytes(pickle.dumps(outside))
    end_as(outside.status)
