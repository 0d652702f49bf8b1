"""The wizard from the user's consent on: the work, its questions, stopping it, and its ending."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QApplication, QWidget

from ortdoctor.gui.brand import Brand
from ortdoctor.gui.jobs import JobRunner, stop_work
from ortdoctor.gui.parts import heading
from ortdoctor.gui.phrases import say
from ortdoctor.gui.values import JobFailure, Offer, Outcome, Question, Settings
from ortdoctor.gui.wizard.page import PageId
from ortdoctor.gui.wizard.shell import CANCEL, Button, Foot, WizardShell
from ortdoctor.gui.worker import tasks
from ortdoctor.standalone.installed import CPU_PACK

if TYPE_CHECKING:
    from collections.abc import Callable

    from ortdoctor.actions import Action
    from ortdoctor.findings import Report
    from ortdoctor.gui.buttons import ActionButton
    from ortdoctor.gui.parts import Item
    from ortdoctor.gui.wizard.choosing import ChoicePage
    from ortdoctor.gui.wizard.work import WizardWork
    from ortdoctor.gui.wizard_values import AppMove, Proposal


class WorkingWizard(WizardShell):
    _own = False  # Whether it is ortdoctor's, and not an app's.
    _choice: ChoicePage

    def __init__(self, parent: QWidget | None, brand: Brand, settings: Settings) -> None:
        super().__init__(parent, brand)
        self.report: Report | None = None
        self._settings = dict(settings)
        self._work: WizardWork | None = None
        self._moves: tuple[AppMove, ...] = ()  # Agreed to, and waiting for the GPU to pass.
        self._again: Callable[[], object] = self._survey
        self._accepted: set[tuple[str, str]] = set()
        self._asking = self._closing = self._tried_cpu = False
        self._runner = JobRunner(self)
        self._runner.progressed.connect(self._progress)
        self._runner.asked.connect(self._ask)
        self._runner.failed.connect(self._fail)

    def _survey(self, settings: Settings | None = None) -> None:
        raise NotImplementedError

    def _choose_again(self, *, stopped: bool = False) -> None:
        raise NotImplementedError

    def _button_for(self, action: Action) -> ActionButton | None:
        raise NotImplementedError

    def _about_apps(self, outcome: Outcome) -> list[Item]:
        """For the last page. It is asked once the foot is laid out."""
        return []

    def done(self, result: int) -> None:
        super().done(result)
        if not self.isVisible():
            stop_work(self)
            self._started = self._closing = False

    # The work

    def _install(self, settings: Settings, proposal: Proposal | None) -> None:
        """With no `proposal`, only the CPU pack may be fetched unasked."""
        offer, self._moves = (proposal.offer, proposal.moves) if proposal else (None, ())
        self._again = partial(self._install, settings, proposal)
        self._tried_cpu = (offer.pack if offer else settings.get("pack")) == CPU_PACK
        self._accepted.update(offer.licences if offer else ())
        self._runner.start(self._conclude, tasks.outcomes.set_up, settings, offer, self._moves)
        self._show_work(offer)

    def _prove_again(self, settings: Settings) -> None:
        self._runner.start(self._conclude, tasks.outcomes.prove_again, {**self._settings, **settings}, self._moves)
        self._show_work(None)

    def _pick_files(self) -> None:
        from ortdoctor.gui.dialogs import pick_pack_files

        def take(paths: list[str]) -> None:
            self._runner.start(self._conclude, tasks.outcomes.import_files, self._settings, paths, self._moves)
            self._show_work(None)

        pick_pack_files(self, take)

    def _show_work(self, offer: Offer | None) -> None:
        from ortdoctor.gui.wizard.work import WizardWork

        if self._moves and self._runner.busy:
            self._runner.take_care()
        self._work = WizardWork(self._pages, self._turn_to, offer)
        self._lay_out([], [CANCEL], primary=None)

    def _progress(self, event: object) -> None:
        if self._work:
            self._work.show(event)

    # Its questions

    def _ask(self, question: Offer | Question) -> None:
        from ortdoctor.gui.cards import cards
        from ortdoctor.gui.dialogs import QuestionDialog
        from ortdoctor.gui.wizard.choices import Choices
        from ortdoctor.gui.wizard.choosing import ChoicePage
        from ortdoctor.gui.wizard_values import Proposal

        if isinstance(question, Question):
            QuestionDialog(self, question, self._runner.answer)
            return
        self._asking = True
        self._turn_to(PageId.CHOICE)
        top, tag = heading(say("More has to be downloaded"), ""), ""
        if question.failed:
            hope = say("There is another way to reach your GPU, which may work.")
            top, tag = heading(say("{pack} did not work here", pack=question.failed), hope), say("Worth a try")
        offer = Choices([question], (), lambda _: None, tag=tag, by_name=True)
        why = cards([finding.advising("") for finding in question.findings[:1]], self._button_for, own=self._own)
        self._choice = ChoicePage(self._pages[PageId.CHOICE], self._name_install, top, why, offer)
        self._pages[PageId.CHOICE].set_ready(True)
        answers = [Foot(Button.CancelButton, say("No, thanks")), Foot(Button.NextButton, "")]
        self._lay_out([], answers, Button.NextButton)
        self._choice.show(Proposal(question))

    def _name_install(self, proposal: Proposal) -> None:
        from ortdoctor.gui.wizard.terms import install_text

        self._name_button(Button.NextButton, install_text(proposal, self._accepted))

    def _answer(self, agreed: Offer | None) -> None:
        self._asking = False
        self._accepted.update(agreed.licences if agreed else ())
        self._runner.answer(agreed is not None)
        self._show_work(agreed)

    # Stopping

    def _cancel(self) -> None:
        if self._asking:
            self._answer(None)
        elif self._work and self._runner.busy:
            self._name_button(Button.CancelButton, say("Stopping…"))
            self._runner.cancel()
        else:
            self.reject()

    def closeEvent(self, event: QCloseEvent) -> None:
        from ortdoctor.gui.dialogs import ask_before_closing

        work = self._work
        if self._asking or not (work and self._runner.busy and (work.downloading or work.app)):
            super().closeEvent(event)
            return
        event.ignore()
        title = say("Stop the download?")
        text = say("What has arrived is kept, and set-up carries on from there next time.")
        if work.app:
            title, text = say("Stop moving {app}?", app=work.app), say("It is put back as it was.")
        if not self._closing:
            ask_before_closing(self, title, text, self._stop_and_close)

    def _stop_and_close(self) -> None:
        """The window stays until the worker has left everything in order."""
        if self._work and self._runner.busy and not self._asking:
            self._closing = True
            self._cancel()
        else:
            self.reject()

    # The ending

    def _fail(self, failure: JobFailure) -> None:
        from ortdoctor.findings import Report

        self._asking, self._work = False, None
        if self._closing:
            self.reject()
        elif failure.cancelled:
            self._choose_again(stopped=True)
        else:
            verdict = failure.verdict(say("Set-up did not finish"))
            self._conclude(Outcome(verdict, Report(failure.findings), failure.findings))
            if not failure.findings:
                self.report = None

    def _conclude(self, outcome: Outcome) -> None:
        from ortdoctor.gui.wizard.ending import WaysOn, ending

        self.report, self._work = outcome.report, None
        if self._closing:
            self.reject()
            return
        if outcome.on_gpu:
            self._moves = ()
        retry = partial(self._prove_again, {"pack": outcome.failed_pack}) if outcome.failed_pack else self._again
        use_cpu = None if self._tried_cpu else partial(self._install, self._settings | {"pack": CPU_PACK}, None)
        ways = WaysOn(self._survey, retry, self._pick_files, self._copy_report, use_cpu)
        self._turn_to(PageId.RESULT)
        page, ready = self._pages[PageId.RESULT], outcome.fallback is not None
        page.fill(ready=ready)  # Finish can take the focus only on a page that is complete.
        self._lay_out(*ways.feet(outcome))
        apps = self._about_apps(outcome)
        page.fill(*ending(outcome, self._button_unless_at_the_foot, *apps, own=self._own), ready=ready)

    def _button_unless_at_the_foot(self, action: Action) -> ActionButton | None:
        from ortdoctor.actions import Command
        from ortdoctor.gui.buttons import ActionButton, label

        offered = self._button_for(action)
        at_the_foot = [foot.text for foot in self._feet.values()]
        if action.command is Command.REPORT and label(action) in at_the_foot:
            return ActionButton(label(action), None)
        return offered._replace(press=None) if offered and offered.text in at_the_foot else offered

    def _copy_report(self) -> None:
        def copy(report: str) -> None:
            QApplication.clipboard().setText(report)
            self._name_button(Button.CustomButton3, say("Copied"))

        self._name_button(Button.CustomButton3, say("Writing…"))
        self._runner.start(copy, tasks.overview.write_report)
