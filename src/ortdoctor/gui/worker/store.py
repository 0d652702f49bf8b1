"""Changes to the packs. Each ends with what to tell the user, and a fresh overview."""

from __future__ import annotations

from pathlib import Path

from ortdoctor import words
from ortdoctor.findings import Report, Severity
from ortdoctor.gui.values import Change, Question
from ortdoctor.gui.worker.line import Line
from ortdoctor.gui.worker.overview import overview
from ortdoctor.workflows import offline, packs, validate
from ortdoctor.workflows.context import Options


def _change(line: Line, report: Report, done: str) -> Change:
    trouble = tuple(finding for finding in report.findings if finding.severity is not Severity.INFO)
    return Change(overview(line), done if report.ok else "", trouble)


def _switched(line: Line, report: Report) -> Change:
    change = _change(line, report, "")
    return change._replace(
        message=f"The {change.overview.active} pack is in use." if report.ok and change.overview.active else ""
    )


def retry(line: Line) -> Change:
    validate.validate(Options(), line)
    return Change(overview(line), "", ())


def use(line: Line, pack: str) -> Change:
    return _switched(line, validate.use(Options(pack=pack), line))


def roll_back(line: Line) -> Change:
    return _switched(line, validate.rollback(Options(), line))


def import_packs(line: Line, paths: list[str]) -> Change:
    return _switched(line, offline.import_files([Path(path) for path in paths], Options(), line))


def remove(line: Line, pack: str) -> Change:
    report = packs.remove(pack, progress=line)
    return _change(line, report, f"Removed, which freed {words.size(report.details['freed_bytes'])}.")


def verify(line: Line) -> Change:
    return _change(line, packs.verify(progress=line), "Every file is as it was installed.")


def export(line: Line, pack: str, target: str) -> Change:
    def consent(export: offline.Export) -> bool:
        text = f"The pack's original files are fetched again for this: {words.size(export.download_bytes)}."
        licences = tuple((licence.name, licence.url) for licence in export.licences)
        accept = "Accept and export" if licences else "Export"
        return bool(line.ask(Question("Export this pack?", text, accept, licences=licences)))

    report = offline.export_pack(Options(pack=pack), Path(target), consent, line)
    terms = " NVIDIA's files are for your own organisation, and not for passing on." * bool(report.details["licences"])
    return _change(line, report, f"Saved {target} ({words.size(report.details['size'])}).{terms}")
