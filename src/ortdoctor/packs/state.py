"""What the user chose and what is active. It is one small file, so that activating a pack is one atomic write."""

from __future__ import annotations

from pydantic import BaseModel

from ortdoctor.facts.pack import FIRST_PACKS

_REMEMBERED = 10


class Proven(BaseModel):
    """A pack's folder whose last proof passed, and the device that it passed on."""

    pack: str
    folder: str
    gpu: str | None = None
    software: bool = False


class PythonState(BaseModel):
    """A pack fits one Python, so each has a state of its own."""

    chosen: str | None = None  # A fallback never changes this.
    named: bool = False  # Whether the user named `chosen`, rather than accepting it.
    considered: tuple[str, ...] = FIRST_PACKS  # ortdoctor's own packs, when set-up last chose among them all.
    gpu: str | None = None  # The UUID of the GPU that the user picked.
    active: str | None = None
    proven: dict[str, Proven] = {}
    previous: list[Proven] = []  # What was active before, the latest last.

    @property
    def current(self) -> Proven | None:
        return self.proven.get(self.active or "")

    def activate(self, proven: Proven, *, remember: bool = True) -> None:
        earlier = [*self.previous, self.current] if remember and self.current else self.previous
        latest = {past.folder: past for past in reversed(earlier) if past.folder != proven.folder}
        self.previous = list(latest.values())[:_REMEMBERED][::-1]
        self.proven[proven.pack] = proven
        self.active = proven.pack

    def withdraw(self, folder: str, fallback: str) -> None:
        """The folder is no longer proven. If it was active, `fallback` takes its place if that is proven."""
        self.proven = {pack: proven for pack, proven in self.proven.items() if proven.folder != folder}
        if self.active is not None and self.active not in self.proven:
            self.active = fallback if fallback in self.proven else None
            self.previous = [past for past in self.previous if past != self.current]


class StoreState(BaseModel):
    pythons: dict[str, PythonState] = {}

    def of(self, python_key: str) -> PythonState:
        return self.pythons.setdefault(python_key, PythonState())
