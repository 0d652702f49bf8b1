"""Plans the fix of an app that has no Python environment. It keeps the release that it was built on."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.app_kinds import SHELF, kind_of
from ortdoctor.diagnosis.static import apps as rules_for_apps
from ortdoctor.download.wheel_sources import version_of
from ortdoctor.facts.pack import Archive, ArchivePart
from ortdoctor.facts.requirements import exactly
from ortdoctor.facts.target import AppFacts, OrtBuild, Target, TargetKind
from ortdoctor.findings import Cause, Finding, error, info, warning
from ortdoctor.fix.apps import content_of, is_copy, lasting_of
from ortdoctor.fix.draft import Draft, archive_titles, titles_by_folder
from ortdoctor.fix.plan import FixWork
from ortdoctor.providers import CPU, Provider, provider_named
from ortdoctor.providers.fix_rules import Aim, FixCase, LibrarySet, Runtime, Supply
from ortdoctor.versions import version_numbers


def draft_for_app(case: FixCase, app: AppFacts, build: OrtBuild) -> Draft:
    target = case.target
    is_moved = build.provider == CPU.name and case.aim is not Aim.MEND
    if lender := rules_for_apps.as_its_lender(target):
        summary = f"The app gets its ONNX Runtime from {build.folder}, which other programs may use too."
        action = Action(Command.FIX_GPU if is_moved else Command.FIX, str(lender.path), purpose="To change that folder")
        needs_change = is_moved or any(load.failed and not load.optional for load in target.needed_loads)
        return Draft(notes=[error(Cause.GPU_NOT_USED, summary, action=action)] if needs_change else [])
    case = replace(case, beside=_folders(target, app, build))
    if is_moved or rules_for_apps.provider_to_restore(target):
        return _with_other_files(case, app, build)
    if not rules_for_apps.is_its_own(target, build):
        return Draft()
    provider, runtime = provider_named(build.provider), Runtime("", build.version or "")
    supplier = provider.fixes.supplier(case)
    serves_gpu = any(wish(runtime) for wish in supplier.gpu_wishes())
    supply, notes = supplier.supply(runtime, for_gpu=True) if serves_gpu else None, [*_on_preferring(case, provider)]
    if supply is None:
        supply = supplier.supply(runtime, for_gpu=False) or Supply()
        notes += filter(None, [supplier.left_out(runtime, supply, ())])
    if not supply.changes_anything:
        return Draft(notes=notes)
    return _draft(case, app, build, provider, supply, None)._replace(notes=notes)


def _with_other_files(case: FixCase, app: AppFacts, build: OrtBuild) -> Draft:
    """ONNX Runtime's own files come from the GPU wheel of the same release."""
    target = case.target
    reason = rules_for_apps.why_it_keeps_its_build(target, build)
    for provider in () if reason else rules_for_apps.providers_for(target, case.survey, case.sources.packs):
        if (wheel := _wheel(case, provider)) is None:
            continue
        runtime = Runtime(provider.project or "", version_of(wheel), wheel)
        supplier = provider.fixes.supplier(case)
        if supply := supplier.supply(runtime, for_gpu=True):
            summary = f"To use {provider.title}, the app's code has to {kind_of(target).how_to_ask(provider)}."
            evidence = "an app that has a setting for the GPU does so once that is switched on"
            draft = _draft(case, app, build, provider, supply, wheel)
            return draft._replace(notes=[*_on_preferring(case, provider)] or [info(Cause.HARMLESS, summary, evidence)])
    finding = error(Cause.GPU_NOT_USED, "This app cannot be given a GPU build of ONNX Runtime.")
    if trouble := case.sources.trouble:
        return Draft(notes=[finding.with_evidence("the package index did not answer").advising(trouble.advice)])
    return Draft(notes=[rules_for_apps.with_authors_way(finding, target, case.survey, reason)])


def _wheel(case: FixCase, provider: Provider) -> Archive | None:
    """A linked program names the very release. Python's files also work with a later patch of it."""
    sources, project, version = case.sources, provider.project or "", rules_for_apps.release_of(case.target)
    stored = (wheel for _, wheel in sources.pinned(project, exactly(version)) if sources.is_stored(wheel))
    same = next(stored, None) or sources.find(project, exactly(version), ArchivePart.RUNTIME)
    if same or case.target.kind is not TargetKind.FROZEN:
        return same
    patches = case.pins.versions(project, f"~={words.dotted(version_numbers(version)[:3])}")
    return sources.find(project, patches, ArchivePart.RUNTIME)


def _on_preferring(case: FixCase, provider: Provider) -> Iterator[Finding]:
    if case.aim is Aim.PREFER_GPU and not provider.on_cpu:
        yield warning(
            Cause.GPU_NOT_USED,
            "Sessions that this app starts without asking for a GPU stay on the CPU.",
            "preferring the GPU works through a start-up file, which only a Python environment reads",
            remedy=f"Switch on the app's own setting for the GPU. With none, its code has to "
            f"{kind_of(case.target).how_to_ask(provider)}.",
        )


def _draft(
    case: FixCase, app: AppFacts, build: OrtBuild, provider: Provider, supply: Supply, wheel: Archive | None
) -> Draft:
    target, beside = case.target, case.beside
    # What is in place already is listed too, since it belongs to the whole that has to be found and kept.
    held = [one for one in supply.libraries if not one.found or one.files[0].parent in beside]
    redirected = _to_redirect(target, build, beside[0]) if supply.libraries or supply.unpacked else None
    work = FixWork(
        provider.fixes,
        unpacked=supply.unpacked,
        libraries=Supply(tuple(held)).files,
        runtime=wheel,
        beside=beside,
        redirected=redirected,
    )
    steps = []
    if wheel:
        replaces = rules_for_apps.needs_other_core(target, build)
        verb = "Replace ONNX Runtime's files in {} with those of" if replaces else "Add to {} the providers of"
        steps.append(f"{verb.format(build.folder)} {archive_titles([wheel], case.sources)}.")
    for folder, titles in titles_by_folder(one for one in held if not _is_in(one, beside)).items():
        others = words.listing(str(other) for other in beside if other != folder)
        steps.append(f"Copy {titles} from {folder} to {others}.")
    if supply.unpacked:
        titles = archive_titles(supply.unpacked, case.sources)
        steps.append(f"Put the libraries of {titles} in {words.listing(map(str, beside))}.")
    if redirected:
        steps.append(f"Replace {redirected.name} with a copy that loads them from its own folder.")
    for path, lines in kind_of(target).runtime_edits(target, build).items() if held or supply.unpacked else ():
        if wheel or lines.encode() not in content_of(path):
            steps.append(f"Have {path.name} put {path.parent} on PATH.")
    if steps and (lasting := lasting_of(target, build)):
        steps += (f"Do the same in {folder}, which the build copies from." for folder in lasting.originals)
        outside = [str(path) for path in lasting.scripts if path.parent.name != SHELF]
        if lasting.scripts:
            importers = f", and add {words.listing(outside)}, which the build reads" if outside else ""
            steps.append(f"Keep links to these files in {app.root / SHELF}{importers}.")
    return Draft(work, steps)


def _is_in(held: LibrarySet, folders: Iterable[Path]) -> bool:
    return all(is_copy(path, folder / path.name) for folder in folders for path in held.files)


def _folders(target: Target, app: AppFacts, build: OrtBuild) -> tuple[Path, ...]:
    """Those that get the provider's libraries."""
    if folder := kind_of(target).library_folder(target, build):
        return (folder,)
    if not target.platform.embeds_search_paths:
        # What the provider imports is sought beside the provider, and what is opened by name beside the program.
        return tuple(dict.fromkeys((build.folder, app.home if app.home.is_relative_to(app.root) else build.folder)))
    own = (folder for folder in _searched(target, build) if folder.is_relative_to(app.root) and not app.in_project)
    return (next(own, build.folder),)


def _searched(target: Target, build: OrtBuild) -> list[Path]:
    """The folders in which the loader looks for what the provider imports, by the search paths in the app's files."""
    provider = target.library(build.provider_library)
    if provider and provider.runpath:  # With that, the loader ignores every RPATH.
        return target.platform.embedded_folders(provider, provider.runpath)
    binaries = (binary for binary in (provider, target.program) if binary and not binary.runpath)
    return [folder for binary in binaries for folder in target.platform.embedded_folders(binary, binary.rpath)]


def _to_redirect(target: Target, build: OrtBuild, folder: Path) -> Path | None:
    """ONNX Runtime opens this small library just before any provider, so that it can load theirs ahead of them."""
    is_found = kind_of(target).library_folder(target, build) or folder in _searched(target, build)
    if is_found or not target.platform.embeds_search_paths:
        return None
    return build.folder / target.platform.library_file("onnxruntime_providers_shared")
