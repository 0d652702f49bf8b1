"""From a Session's arguments to its two jobs: the one that it is meant to run, and the one to fall back on."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

from ortdoctor.errors import FindingError, InputError
from ortdoctor.findings import Cause, Finding
from ortdoctor.runtime import activation
from ortdoctor.runtime.host import LibraryHost
from ortdoctor.runtime.lookup import find_pack
from ortdoctor.standalone import notes
from ortdoctor.standalone.installed import CPU_PACK, CPU_PROVIDER, InstalledPack
from ortdoctor.standalone.protection import options
from ortdoctor.standalone.protection.engine import Job, Place
from ortdoctor.standalone.protection.in_process import InProcess
from ortdoctor.standalone.protection.model_source import ModelSource
from ortdoctor.standalone.protection.supervisor import Supervisor
from ortdoctor.standalone.protection.worker import InWorker

_log = logging.getLogger("ortdoctor")
_CPU_PATIENCE = 10  # The CPU gets so many times the caller's timeout, and this many seconds at least to load:
_CPU_LOAD_LIMIT = 60.0
_LIMITS = ("timeout", "load_timeout", "cpu_timeout")


@dataclass
class Wishes:
    """A Session's arguments, checked. They are enough to make it again."""

    model: ModelSource
    settings: options.Settings
    more: dict[str, Any]
    providers: Any
    provider_options: Any
    pack: str | None
    device: int | None
    timeout: float | None
    load_timeout: float | None
    cpu_timeout: float | None
    retry_after: float | None
    fallback: bool
    isolate: bool
    tuned: bool

    def __post_init__(self) -> None:
        for name in (*_LIMITS, "retry_after"):
            if (seconds := getattr(self, name)) is None:
                continue
            number = isinstance(seconds, Real) and not isinstance(seconds, bool) and math.isfinite(seconds)
            if not number or seconds < 0 or (seconds == 0 and name in _LIMITS):
                raise InputError(f"{name} must be a positive number of seconds or None, not {seconds!r}.")
            if name in _LIMITS and not self.isolate:
                raise InputError(f"{name} needs isolate=True: a call that hangs in this process cannot be ended.")
        device: Any = self.device
        if device is not None and (not isinstance(device, Integral) or isinstance(device, bool) or int(device) < 0):
            raise InputError(f"device must be a GPU's number, from 0 on, not {device!r}.")
        self.device = None if device is None else int(device)
        self.asked = options.asked_providers(self.providers, self.provider_options)
        self.first_choice = next(iter(self.asked), None)
        self.cpu_only = self.first_choice == CPU_PROVIDER


def plan(wishes: Wishes) -> tuple[Supervisor, tuple[InstalledPack, ...], Finding | None]:
    """The supervisor, the packs that it may use, and why it is to start on the CPU."""
    chosen, cpu, excuse = _packs(wishes)
    if wishes.cpu_only:
        chosen, excuse = (cpu if wishes.isolate and wishes.pack is None else chosen), None
    if not wishes.isolate:
        activation.enter(chosen)
    usual = _usual_job(wishes, chosen)
    main = _tuned_job(wishes, usual) if wishes.tuned and not excuse else None
    if main is None:
        main = usual
        _warn_of_another_provider(wishes, main)
    host, kind = LibraryHost(), InWorker if wishes.isolate else InProcess
    places = Place(main, kind, host), Place(_spare_job(wishes, usual, cpu), kind, host)
    return Supervisor(*places, wishes.retry_after, wishes.fallback), (main.pack, cpu), excuse


def _packs(wishes: Wishes) -> tuple[InstalledPack, InstalledPack, Finding | None]:
    """The pack to use, the one to fall back on, and why the first is already that one."""
    cpu = None
    with suppress(FindingError):
        cpu = find_pack(CPU_PACK)
    try:
        if wishes.isolate:
            chosen = find_pack(activation.pinned_pack() if wishes.pack is None else wishes.pack)
        else:
            chosen = activation.choose(wishes.pack)
    except FindingError as failure:
        forgiving = wishes.fallback or wishes.cpu_only
        if cpu and forgiving and failure.finding.cause in (Cause.PACK_INVALID, Cause.FILE_ACCESS):
            return cpu, cpu, failure.finding
        raise
    return chosen, cpu or chosen, None


def _usual_job(wishes: Wishes, pack: InstalledPack) -> Job:
    provider = CPU_PROVIDER if wishes.cpu_only else pack.provider
    given = wishes.provider_options if isinstance(wishes.provider_options, Mapping) else wishes.asked.get(provider, {})
    own = options.provider_settings(given, wishes.isolate)
    limits = wishes.load_timeout or wishes.timeout, wishes.timeout
    return Job(wishes.model, pack, provider, wishes.settings, own, wishes.device, *limits, wishes.more)


def _warn_of_another_provider(wishes: Wishes, job: Job) -> None:
    """A GPU that is further down the caller's list needs no word."""
    is_listed_gpu = job.provider != CPU_PROVIDER and job.provider in wishes.asked
    if wishes.first_choice not in (None, job.provider) and not is_listed_gpu:
        _log.warning("The %s pack has no %s, so this session uses %s.", job.pack.id, wishes.first_choice, job.provider)


def _spare_job(wishes: Wishes, usual: Job, cpu: InstalledPack) -> Job:
    load_limit = usual.load_limit and max(usual.load_limit * _CPU_PATIENCE, wishes.cpu_timeout or 0, _CPU_LOAD_LIMIT)
    run_limit = wishes.cpu_timeout or (wishes.timeout and wishes.timeout * _CPU_PATIENCE)
    return usual.for_the_cpu(cpu, load_limit, run_limit)


def _tuned_job(wishes: Wishes, usual: Job) -> Job | None:
    """The usual one under the model's stored set-up, if it has one that this session may take."""
    from ortdoctor.runtime import tuned

    if wishes.device is not None:
        _log.warning(
            "A tuning holds for the device that was proven, so a session with `device` has the usual settings."
        )
        return None
    is_named = wishes.cpu_only or wishes.pack is not None
    is_free = wishes.isolate and not is_named and activation.pinned_pack() is None
    set_up = tuned.set_up_for(
        wishes.model, usual.pack, usual.provider, may_change_pack=is_free, may_take_cpu=not is_named
    )
    if set_up is None:
        return None
    own = usual.provider_options
    if set_up.provider != usual.provider:
        own = options.provider_settings(wishes.asked.get(set_up.provider, {}), wishes.isolate)
        if set_up.provider == CPU_PROVIDER:
            notes.note(notes.CPU_WON)
    return replace(
        usual,
        pack=find_pack(set_up.pack) if is_free else usual.pack,
        provider=set_up.provider,
        options=tuned.settings_under(wishes.settings, set_up),
        provider_options=set_up.provider_options | own,
    )
