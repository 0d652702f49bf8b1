"""The package index and the proxy."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from ortdoctor.actions import Action, Command
from ortdoctor.addresses import Address, index_address, proxy_address
from ortdoctor.errors import InputError
from ortdoctor.gui.buttons import Buttons
from ortdoctor.gui.parts import Field, Text, announce, button, column, restyle, row, tr
from ortdoctor.gui.phrases import as_a_whole, say
from ortdoctor.gui.settings.panel import Panel
from ortdoctor.gui.settings.values import NetworkView
from ortdoctor.gui.worker import tasks


class _AddressFields(QWidget):
    """A login that is typed or pasted into the address goes to its own fields, where the password is hidden."""

    edited = Signal()

    def __init__(self, title: str, example: str, hint: str, check: Callable[[Address], Address]) -> None:
        super().__init__()
        self._hint, self._check = hint, check
        self.place = Field(title, example)
        self._user = Field(say("{what}: user name", what=title), say("User name"))
        self._password = Field(say("{what}: password", what=title), say("Password"))
        self._password.setEchoMode(QLineEdit.EchoMode.Password)
        self._note = Text(hint, "small")
        fields = row(self.place, self._user, self._password, gap=8)
        for number, share in enumerate((3, 1, 1)):
            fields.setStretch(number, share)
        self.setLayout(column(Text(title, "strong"), fields, self._note, gap=4))
        self.place.textEdited.connect(self._take_login)
        for one in (self.place, self._user, self._password):
            one.textChanged.connect(self._judge)

    def overrule(self, reason: str) -> None:
        self._hint = reason
        self._judge()
        self.setEnabled(False)

    def show_address(self, text: str) -> None:
        for one, part in zip((self.place, self._user, self._password), Address.split(text), strict=True):
            one.setText(part)
            one.setCursorPosition(0)

    def value(self) -> str | None:
        """None while it is not valid."""
        try:
            return str(self._checked())
        except InputError:
            return None

    def _checked(self) -> Address:
        return self._check(Address(Address.split(self.place.text()).place, self._user.text(), self._password.text()))

    def _take_login(self, text: str) -> None:
        typed = Address.split(text)
        if typed.user or typed.password:
            self.place.setText(typed.place)
            self._user.setText(typed.user)
            self._password.setText(typed.password)

    def _judge(self) -> None:
        try:
            self._checked()
            fault = ""
        except InputError as failure:
            fault = as_a_whole(str(failure))
        if fault and tr(fault) != self._note.accessibleName():
            announce(self, tr(fault))
        self._note.setText(fault or self._hint)
        restyle(self._note, "role", "fault" if fault else "small")
        self.place.setAccessibleDescription(tr(fault or self._hint))
        self.edited.emit()


class NetworkPanel(Panel):
    """`more` are further buttons for its row."""

    commands = (Command.SET_INDEX, Command.SET_PROXY, Command.RESET_NETWORK)

    def __init__(self, buttons: Buttons, *more: QWidget, own: bool = True) -> None:
        super().__init__(tasks.settings.network, self._loaded, buttons, own=own)
        usual = say("Where downloads come from. Leave it empty unless you have been given a mirror.")
        self.index = _AddressFields(say("Package index"), "https://mirror.example/simple", usual, index_address)
        usual = say("Leave it empty to use this computer's own proxy, if it has one.")
        self._proxy = _AddressFields(say("Proxy"), "http://proxy.example:8080", usual, proxy_address)
        self._stored: tuple[str, str] | None = None
        self._try = button(say("Test the connection"), self._try_out)
        self._save = button(say("Save"), self._store, "primary")
        self.lay_out(self.index, self._proxy, row(self._try, None, *more, self._save))
        for fields in (self.index, self._proxy):
            fields.edited.connect(self._edited)
            for one in fields.findChildren(QLineEdit):
                one.returnPressed.connect(self._save.click)
        self.runner.busy_changed.connect(self._edited)
        self._edited()

    def _typed(self) -> tuple[str, str] | None:
        index_url, proxy = self.index.value(), self._proxy.value()
        return None if index_url is None or proxy is None else (index_url, proxy)

    def _loaded(self, view: NetworkView) -> None:
        """What the user has typed meanwhile stays."""
        before, self._stored = self._stored or ("", ""), (view.index_url, view.proxy)
        for fields, old, new in zip((self.index, self._proxy), before, self._stored, strict=True):
            if fields.value() == old != new:
                fields.show_address(new)
        self._edited()

    def _edited(self) -> None:
        is_loading = self._stored is None and self.runner.busy  # Saving now would empty what is not shown yet.
        typed = None if is_loading else self._typed()
        self._try.setEnabled(typed is not None)
        self._save.setEnabled(typed not in (None, self._stored or ("", "")))

    def perform(self, action: Action) -> None:
        if action.command is Command.RESET_NETWORK:
            self.work(say("Saving"), self._saved, tasks.settings.save_network, "", "")
        else:
            wants_index = action.command is Command.SET_INDEX and self.index.isEnabled()
            (self.index if wants_index else self._proxy).place.setFocus()

    def _try_out(self) -> None:
        if typed := self._typed():
            self.work(say("Testing the connection"), self._tried, tasks.settings.try_network, *typed)

    def _tried(self, view: NetworkView) -> None:
        """The findings' actions would lead to these very fields."""
        findings = [finding.advising(finding.advice or say("Check the fields above.")) for finding in view.findings]
        self.tell(view.message, findings)

    def _store(self) -> None:
        if typed := self._typed():
            self.work(say("Saving"), self._saved, tasks.settings.save_network, *typed)

    def _saved(self, view: NetworkView) -> None:
        self._loaded(view)
        self.tell(view.message)
        self.changed.emit()
