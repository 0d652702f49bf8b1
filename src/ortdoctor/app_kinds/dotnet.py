""".NET apps and projects."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from ortdoctor.app_kinds.kind import SHELF, SHELF_NOTICE, AppKind, Lasting, Sighting
from ortdoctor.facts.target import OrtBuild, Target, Unreachable
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.providers import Provider

PACKAGE = "Microsoft.ML.OnnxRuntime"
PROJECTS, _SETTINGS = (".csproj", ".fsproj", ".vbproj"), (".runtimeconfig.json", ".deps.json")
_DEEPEST_OUTPUT = 8  # As in bin/x64/Release/net10.0/linux-x64/publish.
_SCRIPT = "restore.targets"
_IMPORT = f"""<Import Project="$(MSBuildProjectDirectory)/{SHELF}/{_SCRIPT}" \
Condition="Exists('$(MSBuildProjectDirectory)/{SHELF}/{_SCRIPT}')" />"""
# With a runtime identifier, the native files lie beside the program. What is listed in FileWrites is removed by a
# clean, and by the first build that no longer copies it.
_TARGET = """\
  <Target Name="Ortdoctor{stage}" AfterTargets="{after}">
    <PropertyGroup>
      <_Ortdoctor>$({output}){below}/</_Ortdoctor>
      <_Ortdoctor Condition="!Exists('$(_Ortdoctor){core}')">$({output})</_Ortdoctor>
      <_OrtdoctorHash>none</_OrtdoctorHash>
    </PropertyGroup>
    <GetFileHash Files="$(_Ortdoctor){core}" Condition="Exists('$(_Ortdoctor){core}')">
      <Output TaskParameter="Hash" PropertyName="_OrtdoctorHash" />
    </GetFileHash>
    <ItemGroup Condition="Exists('{shelf}/serves/$(_OrtdoctorHash)')">
      <_Ortdoctor{stage} Include="{shelf}/runtime/*" To="$(_Ortdoctor)" />
      <_Ortdoctor{stage} Include="{shelf}/program/*" To="$({output})" />
    </ItemGroup>
    <Message Importance="high" Condition="'@(_Ortdoctor{stage})' == '' and '$(_OrtdoctorHash)' != 'none'"
             Text="This is another ONNX Runtime than the one that was mended. Run `ortdoctor fix` again." />
    <Copy SourceFiles="@(_Ortdoctor{stage})" DestinationFiles="@(_Ortdoctor{stage}->'%(To)%(Filename)%(Extension)')"
          SkipUnchangedFiles="true" UseHardlinksIfPossible="true">
      <Output TaskParameter="DestinationFiles" ItemName="FileWrites" />
    </Copy>
  </Target>
"""
_STAGES = (("Build", "CopyFilesToOutputDirectory", "OutDir"), ("Publish", "Publish", "PublishDir"))


def is_output(disk: Disk, folder: Path) -> bool:
    """Whether a program for .NET Core or later lies there."""
    return any(name.endswith(_SETTINGS) for name in disk.names(folder))


def _project_files(disk: Disk, folder: Path) -> list[Path]:
    return [folder / name for name in disk.names(folder) if name.endswith(PROJECTS)]


class DotNet(AppKind):
    name, title = "dotnet", ".NET app"
    containers, project_files = PROJECTS, (*PROJECTS, ".sln", ".slnx")

    def recognises(self, disk: Disk, seen: Sighting) -> bool:
        if (seen.program and seen.program.managed) or disk.find(seen.home, f"{PACKAGE}.dll"):
            return True
        return is_output(disk, seen.home) or self.project(disk, seen) is not None

    def build_folders(self, disk: Disk, searched: Sequence[Path]) -> Iterator[Path]:
        return (folder for folder in searched if is_output(disk, folder))

    def unreachable(self, disk: Disk, file: Path) -> Unreachable | None:
        if file.suffix in PROJECTS and (PACKAGE in disk.text(file) or disk.find(file.parent, SHELF)):
            advice = "Run `dotnet build`. If its output goes outside the project's folder, give that output's folder."
            return Unreachable(file, f"{file.name} has not been built here", advice)
        return None

    def leaves_search_to_loader(self, disk: Disk, seen: Sighting) -> bool:
        """.NET Framework knows nothing of `runtimes`. Later versions open a path."""
        return bool(seen.program and seen.program.managed) and not is_output(disk, seen.home)

    def project(self, disk: Disk, seen: Sighting) -> Path | None:
        for folder in islice((seen.home, *seen.home.parents), _DEEPEST_OUTPUT):
            built = (disk.find(seen.home, f"{file.stem}.dll") for file in _project_files(disk, folder))
            in_bin = any(place and place.is_relative_to(folder / "bin") for place in (seen.home, seen.runtime))
            if _project_files(disk, folder) and (in_bin or any(built) or disk.find(folder, SHELF)):
                return folder
        return None

    def lasting(self, target: Target, build: OrtBuild, project: Path) -> Lasting | None:
        if not (target.app and build.core):
            return None
        below = Path(os.path.relpath(build.folder, target.app.home)).as_posix()
        names = {"shelf": SHELF, "below": _escaped(below), "core": _escaped(build.core.name)}
        targets = (_TARGET.format(stage=stage, after=after, output=to, **names) for stage, after, to in _STAGES)
        scripts, advice = {project / SHELF / _SCRIPT: _project("".join(targets))}, ""
        disk = Disk(fold_case=False)
        for file in _project_files(disk, project):
            # MSBuild imports both by itself. The first may be the user's own.
            importer = file.with_name(f"{file.name}.user")
            if os.path.lexists(importer) and SHELF not in disk.text(importer):
                importer = project / "obj" / f"{file.name}.ortdoctor.targets"
                advice = f"For that to outlast deleting the folder obj, add this to {file.name}:\n  {_IMPORT}"
            if not os.path.lexists(importer):
                scripts[importer] = _project(f"  {_IMPORT}\n")
        return Lasting("`dotnet build` and `dotnet publish` put the libraries back by themselves.", advice, scripts)

    def how_to_ask(self, provider: Provider) -> str:
        return f"call AppendExecutionProvider_{provider.builds.part.upper()}(0) on its SessionOptions"

    def how_to_ship(self, provider: Provider) -> str:
        flavour = provider.title if provider.through_graphics_api else "Gpu"
        return f"reference {PACKAGE}.{flavour} in place of {PACKAGE}"


def _project(body: str) -> str:
    return f'<!-- {SHELF_NOTICE} -->\n<Project xmlns="http://schemas.microsoft.com/developer/msbuild/2003">\n{body}</Project>\n'


def _escaped(text: str) -> str:
    return re.sub(r"""[%$@;'?*"<>&\x00-\x1f]""", lambda match: f"%{ord(match[0]):02X}", text)
