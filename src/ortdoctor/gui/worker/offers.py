"""A survey and its plans, in words for someone who has never heard of cuDNN."""

from __future__ import annotations

from ortdoctor.errors import FindingError
from ortdoctor.gui.phrases import as_a_whole, joined, say
from ortdoctor.gui.values import Advice, DownloadRow, Fact, Offer, Settings
from ortdoctor.gui.worker import computer
from ortdoctor.gui.worker.line import Line
from ortdoctor.gui.worker.plainly import links_to
from ortdoctor.present.setup import download_title, loan_line
from ortdoctor.workflows.context import Options
from ortdoctor.workflows.plan import SetupPlan, plan_choices, stops_every_plan


def advise(line: Line, settings: Settings) -> Advice:
    options = Options(**settings)
    try:
        choices = plan_choices(options, line)
    except FindingError as failure:
        if not stops_every_plan(failure.finding):
            raise
        return Advice(computer.stopped_by(failure.finding), (), (failure.finding,), (), (), blocked=True)
    best = choices.best
    troubles = computer.to_see_to(best)
    return Advice(
        computer.verdict_of(best),
        computer.main_facts(best),
        troubles,
        (offer_of(best, named=options.pack is not None), *map(_other_offer, choices.others)),
        tuple(Fact(fit.pack.title, as_a_whole(fit.obstacle.summary)) for fit in choices.ruled_out if fit.obstacle),
        blocked=bool(best.obstacles),
        details=computer.further_facts(best),
        notes=tuple(finding for finding in best.findings if finding not in troubles),
        folder=str(best.space.folder) if best.space else "",
    )


def _other_offer(plan: SetupPlan) -> Offer:
    """Whoever looks among these needs the pack's own words to tell them apart."""
    offer = offer_of(plan, named=True)
    return offer if plan.pack.on_cpu else offer._replace(why=joined(offer.why, as_a_whole(plan.pack.summary)))


def offer_of(plan: SetupPlan, *, named: bool = False) -> Offer:
    titles = {fit.pack.id: fit.pack.title for fit in plan.fits}
    largest_first = sorted(plan.archives, key=lambda archive: -archive.size)
    return Offer(
        pack=plan.pack.id,
        title=plan.pack.title,
        why=_why(plan, recommended=not named),
        ort_version=plan.pack.ort_version,
        downloads=tuple(DownloadRow(pin.filename, download_title(pin, plan), pin.size) for pin in largest_first),
        arrived=plan.arrived,
        disk=plan.disk_bytes,
        borrowed=tuple(map(loan_line, plan.recipe.loans)),
        licences=links_to(plan.licences),
        failed=titles.get(plan.failures[-1].pack, plan.failures[-1].pack) if plan.failures else "",
        findings=plan.findings,
        on_cpu=plan.pack.on_cpu,
        fits=not any(fit.obstacle for fit in plan.fits if fit.pack.id == plan.pack.id),
    )


def _why(plan: SetupPlan, *, recommended: bool) -> str:
    if plan.pack.on_cpu:
        return say("Models run on the processor. That is slower, and works on every computer.")
    if not plan.devices:
        return say("It cannot work on this computer as it is now.")
    device = plan.devices[0].name
    if plan.is_second_choice:
        return say("Another way to reach your {device}.", device=device)
    if recommended:
        return say("The best fit for your {device} and its driver.", device=device)
    return say("It lets models run on your {device}.", device=device)
