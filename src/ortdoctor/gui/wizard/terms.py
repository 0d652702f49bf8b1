"""What one click agrees to: the download, the licences and the apps that change, and all of it in detail."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from ortdoctor import words
from ortdoctor.gui.dialogs import licence_links
from ortdoctor.gui.parts import Banner, Item, Text, column, frame, row
from ortdoctor.gui.phrases import as_a_whole, joined, say
from ortdoctor.gui.values import Offer, Tone, Verdict
from ortdoctor.gui.wizard_values import Proposal


def install_text(proposal: Proposal, accepted: Collection[tuple[str, str]]) -> str:
    offer = proposal.offer
    if offer.arrived:
        return say("Resume") if set(offer.licences) <= set(accepted) else say("Accept and resume")
    if offer.licences:
        return say("Accept and install")
    if offer.downloads:
        return say("Install")
    return say("Move to GPU") if proposal.changed else say("Test and use")


def _to_fetch(offer: Offer) -> str:
    if not offer.downloads:
        return say("Nothing to download")
    size = words.size(offer.size)
    if offer.arrived:
        return say("{rest} left to download, of {size}", rest=words.size(offer.size - offer.arrived), size=size)
    return say("{size} download", size=size)


def _listed(names: Sequence[str]) -> str:
    *others, last = names
    return say("{apps} and {app}", apps=", ".join(others), app=last) if others else last


def terms(proposal: Proposal | None) -> Item:
    """With no `proposal`, it is being worked out."""
    if proposal is None:
        return Banner(Verdict(Tone.BUSY, say("Working out what your apps need"), say("Nothing is changed yet.")))
    if full := proposal.no_room:
        text = joined(as_a_whole(full.summary), say("Free some space, or untick an app."))
        return Banner(Verdict(Tone.BAD, say("There is not enough room"), text))
    offer, lines = proposal.offer, list[Item]()
    disk = say("Takes {size} on disk", size=words.size(offer.disk)) if offer.downloads else ""
    lines.append(row(Text(_to_fetch(offer), "strong", wrap=False), None, Text(disk, "muted", wrap=False)))
    if changed := proposal.changed:
        text = say("If your GPU passes its test, we change {apps}. You can undo that.", apps=_listed(changed))
        lines.append(Text(text))
    if offer.licences:
        lead = column(2, Text(say("You accept:"), "muted", wrap=False), None)
        lines.append(row(lead, licence_links(offer.licences), grow=1))
    return frame(column(*lines, gap=4), margin=14)


def details(proposal: Proposal) -> Iterator[str]:
    offer = proposal.offer
    yield say("The {pack} pack, with ONNX Runtime {version}.", pack=offer.title, version=offer.ort_version)
    yield say("It is the one that your apps need.") if proposal.for_apps else as_a_whole(offer.why)
    for loan in offer.borrowed:
        yield say("It borrows {libraries}, which you have already.", libraries=loan)
    for download in offer.downloads:
        yield f"  {download.title}, {words.size(download.size)}"
    for move in proposal.moves:
        if move.steps:
            yield from ("", f"{move.name} ({move.path})", *(f"  {step}" for step in move.steps))


def unfinished(offer: Offer) -> Item:
    rest, size = words.size(offer.size - offer.arrived), words.size(offer.size)
    text = say("What had arrived was kept: {rest} of {size} is left. Next carries on from there.", rest=rest, size=size)
    return Banner(Verdict(Tone.NOTE, say("A download did not finish last time"), text))
