"""The real .NET runtime for Linux and for Windows, and a small C# app that calls ORT's C API: see dotnet_app.cs.

    app = dotnet.build_app(tmp_path / "app")        # Put libonnxruntime.so, or onnxruntime.dll, beside it.
    subprocess.run([dotnet.linux_host(), app, real.PROBE, "cpu"])
    windows.run(dotnet.windows_host(), app, real.PROBE, "cuda", "swallow", env=dotnet.under_wine(windows))

It prints "session ready", and then "result" and a number.
"""

import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

from scripts import bundling
from tests.support import real, tiers

APP = Path(__file__).with_name("dotnet_app.cs")
_PACKAGES = {"linux-64": ("dotnet-sdk=10.0.401", "dotnet-runtime=10.0.12"), "win-64": ("dotnet-runtime=10.0.0",)}
_SETTINGS = {
    "framework": {"name": "Microsoft.NETCore.App", "version": "10.0.0"},
    "configProperties": {"System.Globalization.Invariant": True},  # It then needs no ICU.
}


def _installed(platform):
    tiers.not_quick("it needs .NET")

    def install(folder):
        real.require_micromamba(".NET")
        bundling.conda_packages(platform, _PACKAGES[platform], folder)

    return real.made_once(f"dotnet/{platform}-{_PACKAGES[platform][0].partition('=')[2]}", install)


def linux_host():
    return _installed("linux-64") / "lib" / "dotnet" / "dotnet"


def windows_host():
    return _installed("win-64") / "dotnet" / "dotnet.exe"


def under_wine(windows):
    """The variables that it needs there. Every assembly imports mscoree.dll, which the tests otherwise turn off."""
    return {"WINEDLLOVERRIDES": windows.environment()["WINEDLLOVERRIDES"].replace("mscoree,", "")}


def build_app(folder, source=None):
    """App.dll in that folder, from dotnet_app.cs or from the given C#. The same file runs on both systems."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "App.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": _SETTINGS}))
    return Path(shutil.copy(_compiled(source or APP.read_text()), folder))


def _compiled(source):
    """The compiler is called by itself, which takes a fifth of the time of `dotnet build`."""
    host = linux_host()

    def build(folder):
        folder.mkdir()
        (code := folder / "App.cs").write_text(source)
        [compiler] = host.parent.glob("sdk/*/Roslyn/bincore/csc.dll")
        references = [f"-r:{path}" for path in host.parent.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll")]
        command = [host, compiler, "-nologo", "-unsafe", f"-out:{folder / 'App.dll'}", *references, code]
        subprocess.run(command, env=os.environ | {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}, check=True)

    return real.made_once(f"dotnet/{hashlib.sha256(source.encode()).hexdigest()[:8]}", build) / "App.dll"
