"""The wizard's apps: those that are found, the plan for those that are ticked, and how each fared."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Sequence

from ortdoctor import words
from ortdoctor.findings import Cause
from ortdoctor.gui.phrases import as_a_whole, joined, say
from ortdoctor.gui.values import AppOutcome, DownloadRow, Question, Settings, Tone, Verdict
from ortdoctor.gui.wizard_values import AppMove, FoundApps, Proposal
from ortdoctor.gui.worker import apps
from ortdoctor.gui.worker.app_rows import listing, row_of
from ortdoctor.gui.worker.line import Line
from ortdoctor.gui.worker.offers import offer_of
from ortdoctor.gui.worker.plainly import grave, links_to, one_line
from ortdoctor.present.setup import download_title
from ortdoctor.workflows.apps_scan import scan
from ortdoctor.workflows.context import Options
from ortdoctor.workflows.fix import Aim, FixPlan
from ortdoctor.workflows.joint import AppEnding, AppResult
from ortdoctor.workflows.joint_plan import AppPlan, AppWish, plan_jointly

_SEARCH_SECONDS = 15.0


def find_apps(line: Line) -> FoundApps:
    """The remembered ones are sent ahead, since the search takes a while."""
    line.send("event", FoundApps(listing(line).rows))
    scanned = scan([], _SEARCH_SECONDS, line)
    short = any(finding.cause is Cause.NOT_CHECKED for finding in scanned.findings)
    note = say("The search stopped short, so you may have more apps than these.") if short else ""
    return FoundApps((*map(row_of, scanned.apps), *listing(line).rows), note)


def add_apps(line: Line, paths: Sequence[str]) -> FoundApps:
    news = apps.add_apps(line, paths)
    refusals = joined(*(as_a_whole(finding.summary) for finding in news.findings))
    return FoundApps(tuple(row for row in news.listing.rows if row.path in news.paths), refusals)


def propose(line: Line, settings: Settings, wishes: Sequence[tuple[str, bool]]) -> Proposal:
    """Each wish is an app's path, and whether it is to get the GPU without asking for it."""
    plan = plan_jointly(Options(**settings), [AppWish(*wish) for wish in wishes], line)
    offer = offer_of(plan.setup, named=plan.for_apps)
    extra = (DownloadRow(one.filename, download_title(one, plan.setup), one.size) for one in plan.extra)
    offer = offer._replace(
        downloads=(*offer.downloads, *extra),
        arrived=plan.arrived,
        disk=plan.disk_bytes,
        licences=links_to(plan.licences),
    )
    return Proposal(offer, tuple(map(_move, plan.apps)), plan.for_apps, plan.no_room)


def _move(app: AppPlan) -> AppMove:
    notes = map(one_line, app.notes if app.steps else ())
    prefers = app.aim is Aim.PREFER_GPU
    return AppMove(app.path, app.name, (*app.steps, *notes), app.obstacle, prefers, pickle.dumps(app))


def plans_of(moves: Iterable[AppMove]) -> list[AppPlan]:
    return [pickle.loads(move.sealed) for move in moves]


def ask_about(line: Line, app: AppPlan, plan: FixPlan) -> bool:
    cost = say("It takes a further download of {size}.", size=words.size(plan.download_bytes)) if plan.archives else ""
    text = joined(say("It needs other changes than those that you agreed to."), cost, say("You can undo them."))
    licences = links_to(plan.licences)
    accept = say("Accept and change it") if licences else say("Change it")
    title = say("The plan for {app} has changed", app=app.name)
    return bool(line.ask(Question(title, text, accept, licences=licences, details=plan.steps, decline=say("Leave it"))))


def outcome_of(result: AppResult) -> AppOutcome:
    app, usable = result.plan, result.ending in (AppEnding.READY, AppEnding.UNTESTED)
    return AppOutcome(app.path, _verdict(result), app.name, usable, grave(result.findings), result.is_worth_another_try)


def _verdict(result: AppResult) -> Verdict:
    name = result.plan.name
    change = say("Undo is in My apps.") if result.changed else say("It was not changed.")
    if result.ending is AppEnding.READY:
        text = joined(say("It passed the test. Start it to see whether it does."), change)
        return Verdict(Tone.GOOD, say("{app} can use your GPU", app=name), text)
    if result.ending is AppEnding.UNTESTED:
        text = joined(say("It cannot be tested without starting it."), change)
        return Verdict(Tone.NOTE, say("{app} is ready to try", app=name), text)
    if result.ending is AppEnding.LEFT_ALONE:
        return Verdict(Tone.NOTE, say("{app} is unchanged", app=name))
    return Verdict(Tone.WARNING, say("{app} is not ready for your GPU", app=name), change)
