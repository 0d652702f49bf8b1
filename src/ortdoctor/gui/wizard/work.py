"""Shows a running set-up on the download page and the test page."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ortdoctor.gui.meters import Downloads, Stages
from ortdoctor.gui.parts import Text, heading
from ortdoctor.gui.values import Offer
from ortdoctor.gui.wizard.page import PageId, WizardPage
from ortdoctor.progress import StageReached, Step, Transfer
from ortdoctor.standalone.installed import CPU_PACK

_CHECKED = "Each file comes from its maker and is checked before use. If you cancel, what has arrived is kept."
_PROOF = "Having the files proves nothing, so we run a real model and check its answers."
_SLOW_STEPS = ("wait", "import", "assemble")


class WizardWork:
    def __init__(self, pages: Sequence[WizardPage], turn_to: Callable[[PageId], None], offer: Offer | None) -> None:
        self._pages, self._turn_to, self._offer = pages, turn_to, offer
        self._downloads: Downloads | None = None
        self._stages: Stages | None = None
        self._subject: str | None = None
        if offer and offer.downloads:
            self._show_downloads(offer)
        else:
            self._show_proof("Getting ready")

    def show(self, event: object) -> None:
        if isinstance(event, Offer):
            self._offer = event
            self._show_downloads(event)
        elif isinstance(event, Transfer) and self._downloads:
            self._downloads.show_transfer(event)
        elif isinstance(event, Step) and event.name in _SLOW_STEPS:
            self._note.setText(f"{event.text}…")
        elif isinstance(event, Step) and event.name == "download":
            self._note.setText("")
            if self._downloads:  # The CPU pack is tested between its own download and the large one.
                self._turn_to(PageId.DOWNLOAD)
        elif isinstance(event, StageReached):
            if event.subject != self._subject:
                self._subject = event.subject
                self._show_proof(self._title(event.subject))
            assert self._stages
            self._stages.reach(event.name)

    def _title(self, pack: str) -> str:
        if pack != CPU_PACK:
            return "Testing your GPU"
        return "Testing the CPU, as a fallback" if self._offer and self._offer.pack != CPU_PACK else "Testing the CPU"

    def _show_downloads(self, offer: Offer) -> None:
        self._downloads, self._subject, self._note = Downloads(offer.downloads), None, Text(role="muted")
        self._pages[PageId.DOWNLOAD].fill(
            heading(f"Downloading the {offer.title} runtime", _CHECKED), self._downloads, self._note
        )
        self._turn_to(PageId.DOWNLOAD)

    def _show_proof(self, title: str) -> None:
        self._stages, self._note = Stages(), Text(role="muted")
        self._stages.reach(None)
        self._pages[PageId.PROOF].fill(heading(title, _PROOF), self._stages, self._note)
        self._turn_to(PageId.PROOF)
