"""Changes to the packs. Each ends with what to tell the user, and a fresh overview."""

from __future__ import annotations

from pathlib import Path

from ortdoctor import words
from ortdoctor.findings import Finding, Severity, by_importance
from ortdoctor.gui.values import Change, Question, Settings
from ortdoctor.gui.worker.line import Line
from ortdoctor.gui.worker.overview import overview
from ortdoctor.gui.worker.plainly import grave, has, links_to
from ortdoctor.present.packs import export_terms, freed_words
from ortdoctor.workflows import offline, packs, validate
from ortdoctor.workflows.context import Options
from ortdoctor.workflows.outcome import SetupResult


def _change(line: Line, findings: tuple[Finding, ...], done: str) -> Change:
    return Change(overview(line), "" if has(findings, Severity.ERROR) else done, grave(by_importance(findings)))


def _switched(line: Line, result: SetupResult) -> Change:
    done = f"The {result.active.recipe.spec.title} pack is in use." if result.active else ""
    return _change(line, result.findings, done)


def retry(line: Line) -> Change:
    validate.validate(Options(), line)
    return Change(overview(line), "", ())


def use(line: Line, settings: Settings) -> Change:
    return _switched(line, validate.use(Options(**settings), line))


def roll_back(line: Line) -> Change:
    return _switched(line, validate.rollback(Options(), line))


def import_packs(line: Line, paths: list[str], settings: Settings) -> Change:
    return _switched(line, offline.import_files([Path(path) for path in paths], Options(**settings), line))


def remove(line: Line, pack: str) -> Change:
    removed = packs.remove(pack, progress=line)
    return Change(overview(line), f"Removed, which {freed_words(removed)}.", ())


def verify(line: Line, settings: Settings) -> Change:
    return _change(line, packs.verify(Options(**settings), line).findings, "Every file is as it was installed.")


def export(line: Line, pack: str, target: str) -> Change:
    def consent(export: offline.Export) -> bool:
        text = f"The pack's original files are fetched again for this: {words.size(export.download_bytes)}."
        licences = links_to(export.licences)
        accept = "Accept and export" if licences else "Export"
        return bool(line.ask(Question("Export this pack?", text, accept, licences=licences)))

    exported = offline.export_pack(Options(pack=pack), Path(target), consent, line)
    return Change(overview(line), f"Saved {target} ({words.size(exported.size)}).{export_terms(exported)}", ())
