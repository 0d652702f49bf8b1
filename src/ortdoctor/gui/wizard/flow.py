"""The wizard up to the user's consent: the survey and the choice."""

from __future__ import annotations

import os
import sys
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from ortdoctor import folders
from ortdoctor.gui.brand import AnyColour, AnyIcon, app_brand
from ortdoctor.gui.jobs import import_when_idle
from ortdoctor.gui.parts import Banner, Item, heading
from ortdoctor.gui.phrases import say
from ortdoctor.gui.requests import AnyPath, settings_from
from ortdoctor.gui.values import Advice, Offer, Settings, Tone, Verdict
from ortdoctor.gui.wizard.page import PageId
from ortdoctor.gui.wizard.shell import CANCEL, Button, Foot
from ortdoctor.gui.wizard.working import WorkingWizard
from ortdoctor.gui.worker import tasks
from ortdoctor.standalone.installed import CPU_PACK, UnreadableStore, find_active, python_key

if TYPE_CHECKING:
    from ortdoctor.actions import Action
    from ortdoctor.gui.buttons import ActionButton

_LOOKING = Verdict(Tone.BUSY, say("Looking at your computer"), say("We check its GPU and driver. Nothing is changed."))
_LATER_VIEWS = ("dialogs", "cards", "meters", "wizard.computer", "wizard.choices", "wizard.choosing", "wizard.work")


class SetupWizard(WorkingWizard):
    """Sets up and proves a runtime. It is accepted only when a proven pack is active.

    It bears `app_name`, `icon` and `accent`, or else the application's name and icon. The other keyword arguments are
    those of `ortdoctor.setup`. Afterwards, `report` is what that would have returned, or None if nothing was tried.
    """

    def __init__(
        self,
        parent: QWidget | None = None,
        *,
        pack: str | None = None,
        catalogue: AnyPath | None = None,
        isolated: bool = False,
        python: AnyPath | None = None,
        model: AnyPath | None = None,
        timeout: float | None = None,
        index_url: str | None = None,
        app_name: str | None = None,
        icon: AnyIcon | None = None,
        accent: AnyColour | None = None,
    ) -> None:
        settings = settings_from(pack, catalogue, isolated, python, model, timeout, index_url)
        super().__init__(parent, app_brand(app_name, icon, accent), settings)
        self._apps_pack, self._apps_python = pack, os.fspath(python) if python else sys.executable
        self._advice: Advice | None = None
        self._wanted: str | None = None  # The pack that the user has picked.
        self._ways_past: list[Foot] = []

    @staticmethod
    def is_needed(pack: str | None = None) -> bool:
        """Whether this Python has no active pack yet or, with `pack`, has not proven that one. It is quick.

        A user who chose the CPU in place of `pack` is not asked again until a GPU or its driver changes.
        """
        if pack is None or _is_proven(pack) or not _is_proven(None):
            return not _is_proven(pack)
        from ortdoctor.gui.wizard import cpu_choice

        return not cpu_choice.holds(pack)

    def done(self, result: int) -> None:
        if result and self._apps_pack and self.currentId() == PageId.RESULT and _is_proven(None):
            from ortdoctor.gui.wizard import cpu_choice

            cpu_choice.note(self._apps_pack, settled=not _is_proven(self._apps_pack))
        super().done(result)

    def _go_on(self, page: PageId) -> None:
        if page is PageId.COMPUTER:
            self._show_choices()
        elif page is PageId.CHOICE and (proposal := self._choice.proposal):
            assert self._advice
            if self._asking:
                self._answer(proposal.offer)
                return
            # Left unnamed, a pack that fails can be followed by another.
            named = {} if proposal.offer.pack == self._advice.offers[0].pack else {"pack": proposal.offer.pack}
            self._install(self._settings | named, proposal)

    def _button_for(self, action: Action) -> ActionButton | None:
        from ortdoctor.actions import Command
        from ortdoctor.gui.buttons import ActionButton, label, settings_of
        from ortdoctor.gui.settings.dialogs import setting_button

        apps_index = bool(self._settings.get("index_url"))
        if for_setting := setting_button(self, action, self._survey, own=self._own, apps_index=apps_index):
            return for_setting
        settings = settings_of(action)
        if action.command is Command.PACKS_IMPORT and not (action.target or settings):
            return ActionButton(label(action), self._pick_files)
        if action.command not in (Command.SETUP, Command.VALIDATE) or not self._serves_the_app(action):
            return None
        packs = self._advice.offers if self._advice else ()
        text = label(action, next((offer.title for offer in packs if offer.pack == action.pack), None))
        if action.command is Command.SETUP:
            return ActionButton(text, partial(self._survey, settings))
        return ActionButton(text, partial(self._prove_again, settings))

    def _serves_the_app(self, action: Action) -> bool:
        """An app gains nothing by a pack for another Python, or by another pack than the one that it names."""
        same_pack = self._apps_pack is None or action.pack in (None, self._apps_pack, CPU_PACK)
        return self._own or (action.python in (None, self._apps_python) and same_pack)

    # The survey

    def _prepare(self) -> None:
        self._advice, self._work, self._asking, self._moves, self._again = None, None, False, (), self._survey
        self._pages[PageId.COMPUTER].fill(Banner(_LOOKING, large=True, framed=False))
        self._offer_next()

    def _begin(self) -> None:
        self._runner.start(self._show_advice, tasks.offers.advise, self._settings)
        import_when_idle(self, *_LATER_VIEWS)

    def _survey(self, settings: Settings | None = None) -> None:
        self._settings.update(settings or {})
        self._wanted = None if "pack" in (settings or {}) else self._wanted
        self._turn_to(PageId.COMPUTER)
        self._prepare()
        self._runner.start(self._show_advice, tasks.offers.advise, self._settings)

    def _show_advice(self, advice: Advice) -> None:
        from ortdoctor.gui.wizard.computer import found
        from ortdoctor.gui.wizard.terms import unfinished

        self._advice = advice
        self._turn_to(PageId.COMPUTER)
        top, *rest = found(advice, self._button_for, self._survey, own=self._own)
        if begun := _begun(advice):
            rest.insert(0, unfinished(begun))
            if begun is not advice.offers[0]:
                self._wanted = self._wanted or begun.pack
        self._pages[PageId.COMPUTER].fill(top, *rest, ready=not advice.blocked)
        self._offer_next()

    def _offer_next(self) -> None:
        self._lay_out(self._ways_past, [CANCEL, Foot(Button.NextButton, say("Next"))], Button.NextButton)

    # The choice

    def _choose_again(self, *, stopped: bool = False) -> None:
        def show(advice: Advice) -> None:
            self._advice = advice
            if advice.blocked:
                self._show_advice(advice)
            else:
                self._show_choices(stopped=stopped)

        self._turn_to(PageId.CHOICE)
        self._pages[PageId.CHOICE].fill(Banner(_LOOKING, large=True, framed=False))
        self._pages[PageId.CHOICE].pin()
        self._lay_out([], [CANCEL], primary=None)
        self._again = self._survey
        self._runner.start(show, tasks.offers.advise, self._settings)

    def _show_choices(self, *, stopped: bool = False) -> None:
        from ortdoctor.gui.wizard.choices import Choices
        from ortdoctor.gui.wizard.choosing import ChoicePage

        assert self._advice
        advice, page, asked = self._advice, self._pages[PageId.CHOICE], self._own and "pack" in self._settings
        if self._wanted is None and not advice.offers[0].fits:
            self._wanted = CPU_PACK
        top = heading(say("Here is what we recommend"), say("It is installed for you alone, and changes no driver."))
        if stopped:
            kept = say("What has been downloaded is kept, so you can carry on now or another day.")
            top = heading(say("Set-up was stopped"), kept)
        tag = say("As asked") if asked else say("Recommended")
        choices = Choices(advice.offers, advice.ruled_out, self._choose, wanted=self._wanted, tag=tag, by_name=asked)
        self._turn_to(PageId.CHOICE)
        self._choice = ChoicePage(page, self._name_install, top, choices, *self._further_choices(), *choices.others)
        page.set_ready(True)  # So that Install takes the focus.
        back = Foot(Button.CustomButton1, say("Back"), partial(self._show_advice, advice))
        self._lay_out([back], [CANCEL, Foot(Button.NextButton, say("Install"))], Button.NextButton)
        self._propose()

    def _further_choices(self) -> list[Item]:
        return []

    def _choose(self, pack: str | None) -> None:
        if pack != self._wanted:
            self._wanted = pack
            self._propose()

    @property
    def _offer(self) -> Offer:
        assert self._advice
        return next((offer for offer in self._advice.offers if offer.pack == self._wanted), self._advice.offers[0])

    def _propose(self) -> None:
        from ortdoctor.gui.wizard_values import Proposal

        self._choice.show(Proposal(self._offer))


def _is_proven(pack: str | None) -> bool:
    try:
        return find_active(str(folders.home()), python_key(), pack) is not None
    except UnreadableStore:
        return False


def _begun(advice: Advice) -> Offer | None:
    """The offer whose download was broken off. Packs share files, so the others' may seem to be too."""
    begun = (offer for offer in advice.offers if offer.arrived and offer.fits)
    return max(begun, key=lambda offer: offer.arrived, default=None)
