"""Windows CPython 3.12 under Wine, with ortdoctor's dependencies and this checkout's source on its path.

    from tests.support.windows import windows, windows_cpu      # fixtures, for a conftest.py or a test module

    def test_it(windows_cpu):
        assert windows_cpu.ortdoctor("validate").status == 0
        assert windows_cpu.python("import sys; print(sys.argv[1])", tmp_path).out.startswith("Z:")

A `Path` among the arguments or variables is turned into its Windows form.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pytest

from scripts import bundling
from tests.support import real, tiers, wine
from tests.support.command import Result
from tests.support.server import Server

ABI = "cp312"
STAND_INS = Path(__file__).parent / "wine_stand_ins"
TOOLS = ("wine", "micromamba", "x86_64-w64-mingw32-gcc")
REDISTRIBUTABLE = ("msvcp140*.dll", "vcruntime140*.dll", "concrt140.dll")
_UI_SETTINGS = r"HKLM\Software\Microsoft\WindowsRuntime\ActivatableClassId\Windows.UI.ViewManagement.UISettings"
# Microsoft's C++ runtime or none, never Wine's own. And no polling for game controllers.
_OVERRIDES = ";msvcp140,msvcp140_1,msvcp140_2,vcruntime140,vcruntime140_1=n;winebus.sys="
# Linux's paths and this test run's own settings mean nothing to a Windows program.
_NOT_INHERITED = ("PYTHON", "PIP_CERT", "SSL_CERT", "REQUESTS_CA", "LD_", "GPUSIM_", "QT_", "VIRTUAL_ENV")


def require_tools(*more):
    tiers.not_quick("it needs Wine")
    if sys.platform != "linux" or (missing := [tool for tool in (*TOOLS, *more) if not shutil.which(tool)]):
        pytest.skip(f"needs Linux with {', '.join(missing if sys.platform == 'linux' else TOOLS)}")


@cache
def _provisioned():
    """The folder with `python`, `conda` and a `prefix` to copy. It is made anew when what it is made from changes."""
    recipe = [bundling.REQUIREMENTS, bundling.PACKAGING / "conda-win-64.txt", *sorted(STAND_INS.iterdir())]
    key = hashlib.sha256(b"".join(path.read_bytes() for path in recipe)).hexdigest()[:8]
    return real.made_once(f"windows/{key}", _provision)


def _provision(folder):
    bundling.pinned_conda_packages("win-64", folder / "conda")
    bundling.windows_python(folder / "conda", folder / "python")
    bundling.install_dependencies(bundling.WINDOWS_WHEELS, folder / "python" / "Lib" / "site-packages")
    _make_prefix(folder)


def _make_prefix(folder):
    """Wine 8 lacks a few things that Windows 10 has. These stand-ins are for tests alone, and are never shipped."""
    prefix, extra = folder / "prefix", folder / "extra"
    _copy_prefix(wine.prefix(), prefix)
    system = prefix / "drive_c" / "windows" / "system32"
    bundling.conda_packages("win-64", ["icu=78", "ucrt=10.0.26100.0"], extra)
    genuine = [extra / "ucrtbase.dll", *(extra / "Library" / "bin").glob("icu[ud][ct]78.dll")]
    for path in genuine + [path for pattern in REDISTRIBUTABLE for path in (folder / "conda").glob(pattern)]:
        (system / path.name).unlink(missing_ok=True)
        shutil.copy(path, system)
    for source in STAND_INS.iterdir():
        (library := system / f"{source.stem}.dll").unlink(missing_ok=True)
        bundling.run("x86_64-w64-mingw32-gcc", "-shared", "-s", "-o", library, source)
    shutil.rmtree(extra)
    machine = Windows(prefix)
    registered = machine.run("reg", "add", _UI_SETTINGS, "/v", "DllPath", "/d", "uisettings.dll", "/f")
    assert registered.status == 0, registered
    machine.shut_down()


def _copy_prefix(source, target):
    """System files are linked: replace one, never write into it. Links to the user's own folders are left out."""

    def copy(original, made):
        (real.link if original.endswith((".dll", ".exe")) else shutil.copy2)(original, made)

    def left_out(parent, names):
        inside = Path(parent).parent.name == "users"
        return [name for name in names if name == "wineserver" or (inside and Path(parent, name).is_symlink())]

    shutil.copytree(source, target, symlinks=True, copy_function=copy, ignore=left_out)
    for user in (target / "drive_c" / "users").iterdir():
        (user / "Desktop").mkdir(exist_ok=True)  # The shell's namespace begins there.


@dataclass
class Windows:
    """One Wine prefix. Programs in it also get the test's ORTDOCTOR_HOME and PIP_INDEX_URL."""

    prefix: Path
    variables: dict = field(default_factory=lambda: {"PYTHONPATH": bundling.ROOT / "src"})

    @property
    def system32(self):
        return self.prefix / "drive_c" / "windows" / "system32"

    @property
    def python_exe(self):
        return _provisioned() / "python" / "python.exe"

    def path(self, path):
        drive = self.prefix / "drive_c"
        return (f"C:/{path.relative_to(drive)}" if path.is_relative_to(drive) else f"Z:{path}").replace("/", "\\")

    def _texts(self, values):
        return [self.path(value) if isinstance(value, Path) else str(value) for value in values]

    def environment(self, env=None):
        """A variable that is None is removed. WINEPATH goes ahead of Windows' PATH."""
        found = {name: text for name, text in wine.wine_environment().items() if not name.startswith(_NOT_INHERITED)}
        found |= {"WINEPREFIX": str(self.prefix), "DISPLAY": "", "PIP_CONFIG_FILE": "nul"}
        found["WINEDLLOVERRIDES"] += _OVERRIDES
        if "ORTDOCTOR_HOME" in found:
            found["ORTDOCTOR_HOME"] = Path(found["ORTDOCTOR_HOME"])
        found = {name: value for name, value in (found | self.variables | (env or {})).items() if value is not None}
        return dict(zip(found, self._texts(found.values()), strict=True))

    def _boot(self):
        """Wine's own services must not inherit a program's pipes, or reading those would wait for the services."""
        quiet = {"env": self.environment(), "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": "/"}
        if subprocess.call(["wineserver", "-p30"], **quiet) == 0:
            subprocess.call(["wine", "wineboot"], **quiet)

    def shut_down(self):
        for option in ("-k", "-w"):
            subprocess.call(["wineserver", option], env=self.environment())

    def start(self, *command, env=None, cwd=None):
        """All three streams are pipes, since Windows Python under Wine dies at start-up if one is a file."""
        self._boot()
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(["wine", *self._texts(command)], env=self.environment(env), cwd=cwd, **pipes)

    def run(self, *command, env=None, cwd=None, input=b"", encoding="utf-8", timeout=300):
        with self.start(*command, env=env, cwd=cwd) as process:
            try:
                streams = process.communicate(input, timeout)
            finally:
                process.kill()
        return Result(process.returncode, *(data.decode(encoding, "replace").replace("\r\n", "\n") for data in streams))

    def answer(self, code, *arguments, **options):
        """What the code prints last, as JSON."""
        result = self.python(code, *arguments, **options)
        assert result.status == 0, result.err
        return json.loads(result.out.splitlines()[-1])

    def python(self, code, *arguments, **options):
        """Linux sees only the low byte of the exit status."""
        return self.run(self.python_exe, "-c", textwrap.dedent(code), *arguments, **options)

    def start_python(self, code, *arguments, **options):
        return self.start(self.python_exe, "-c", textwrap.dedent(code), *arguments, **options)

    def ortdoctor(self, *arguments, **options):
        result = self.run(self.python_exe, "-m", "ortdoctor", *arguments, **options)
        assert arguments[0] == "run" or "Traceback (most recent" not in result.err, result.err
        return result


def wheels(*pack_ids):
    return real.wheels(*pack_ids, system="windows", abi=ABI)


def fresh(folder):
    """A Windows of the test's own, with nothing but the MSVC redistributable on it. Call `shut_down` after."""
    require_tools()
    _copy_prefix(_provisioned() / "prefix", folder)
    return Windows(folder)


@cache
def shared():
    """The Windows that tests share, so none may change its system folders."""
    require_tools()
    prefix = _provisioned() / "shared"
    with real.locked("windows"):
        if not prefix.exists():
            staging = Path(tempfile.mkdtemp(dir=prefix.parent))
            fresh(staging / "prefix").prefix.rename(prefix)
            staging.rmdir()
    return Windows(prefix)


@cache
def set_up(pack_id):
    """A kept store, and what `setup --pack` says in it. Set-up itself brings one from an earlier run up to date."""
    home = _provisioned() / f"{pack_id}-home"
    with Server(wheels(pack_id, "cpu")) as server:
        settings = {"ORTDOCTOR_HOME": home, "PIP_INDEX_URL": server.url}
        result = shared().ortdoctor("setup", "--yes", "--json", "--pack", pack_id, env=settings, timeout=800)
    assert result.json["pack"] == "cpu", result
    return home, result


def copy_of_home(pack_id, target):
    """Fill `target` with a store that holds the real Windows pack. The `cpu` pack is proven and active in it."""
    require_tools()
    with real.locked(f"windows-{pack_id}"):
        shutil.copytree(set_up(pack_id)[0], target, copy_function=real.link, dirs_exist_ok=True)
    return target


@pytest.fixture
def windows():
    return shared()


@pytest.fixture
def own_windows(tmp_path_factory):
    """For a test that changes System32, the registry or Program Files."""
    machine = fresh(tmp_path_factory.mktemp("windows") / "prefix")
    yield machine
    machine.shut_down()


@pytest.fixture
def windows_cpu(home):
    """`windows`, with the real `cpu` pack proven and active in the test's ORTDOCTOR_HOME."""
    copy_of_home("cpu", home)
    return shared()
