"""Where each session ran, and each process that loaded ORT with none of our code in it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from ortdoctor.diagnosis.watched.inquiry import Checked, Inquiry
from ortdoctor.facts.observation import SeenPython, SeenSession
from ortdoctor.facts.processes import SeenProcess, SoughtLibrary
from ortdoctor.findings import Cause, Component, Finding
from ortdoctor.observation.relevance import is_extension, is_python, runtimes_in
from ortdoctor.platforms import this_platform
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.providers import PROVIDERS, component_of, provider_named
from ortdoctor.standalone.providers import is_accelerator


class Whereabouts(Enum):
    ON_GPU = auto()
    NEVER_ASKED = auto()
    CPU_FIRST = auto()  # It listed the CPU ahead of a GPU.
    CPU_WON = auto()  # --tuned kept it off the GPU.
    CPU_BUILD = auto()  # Its ORT has no provider for a GPU, and whether it asked for one was not seen.
    NO_PROVIDER = auto()  # It loaded none, and its files are gone, which would tell if it had any.
    DENIED = auto()  # It asked, and could not have it.
    REFUSED = auto()  # --prefer-gpu offered it the GPU, which would not take the model.
    FELL_BACK = auto()
    ON_PROCESSOR = auto()  # On a provider for GPUs that computed on the CPU.
    ON_SOFTWARE = auto()  # The same, through a software adapter.
    NOT_MADE = auto()
    NOT_KNOWN = auto()


_BY_REACH = {True: Whereabouts.ON_GPU, False: Whereabouts.ON_PROCESSOR, None: Whereabouts.NOT_KNOWN}


@dataclass(frozen=True)
class RuntimeUse:
    """Of ORT: by a `session` of a `python`, or else by a `process` that was seen only from outside."""

    where: Whereabouts
    on_gpu: bool | None  # Whether a GPU was seen at work for it.
    provider: str | None = None  # The one for a GPU that it had, or asked for.
    session: SeenSession | None = None
    python: SeenPython | None = None
    process: SeenProcess | None = None
    runtime: str | None = None  # ORT's package or library.
    version: str | None = None
    pack: str | None = None  # The id of the one that holds that ORT.

    @property
    def name(self) -> str:
        if self.session:
            return self.session.model.replace("\n", "\\n")
        return os.path.basename(self.process.program if self.process else "") or "a process"

    @property
    def is_plain_python(self) -> bool:
        """Of one that was seen only from outside: it is neither frozen nor embedded in another program."""
        return is_extension(self.runtime) and is_python(self.name)

    @property
    def provider_title(self) -> str:
        return provider_named(self.provider).title if self.provider else "a GPU"


def sessions_in(inquiry: Inquiry) -> Iterator[RuntimeUse]:
    for python in inquiry.observation.pythons:
        yield from (_of_session(inquiry, python, session) for session in python.sessions)


def outsiders_in(inquiry: Inquiry) -> Iterator[RuntimeUse]:
    for process in inquiry.observation.outside.processes:
        yield from (_of_process(inquiry, process, runtime) for runtime in _unrecorded_runtimes(inquiry, process))


def wanted_by(session: SeenSession) -> str | None:
    return next(filter(is_accelerator, session.asked), None)


def target_of(inquiry: Inquiry, use: RuntimeUse) -> str | None:
    """What to give `check` and `fix` for it. None where its ORT is a pack's, which `validate` looks after."""
    if inquiry.is_from_a_pack(use.runtime) or (use.session and use.session.pack):
        return None
    if use.python:
        return use.python.executable
    program = use.process.program if use.process else ""
    if use.runtime and use.is_plain_python:
        return os.path.dirname(os.path.dirname(os.path.dirname(use.runtime)))  # Its site-packages.
    home = os.path.dirname(program)
    is_the_apps = program and (use.runtime is None or use.runtime.startswith(home + os.sep))
    return program if is_the_apps else use.runtime


def checked(inquiry: Inquiry, use: RuntimeUse) -> Checked:
    target = target_of(inquiry, use)
    return inquiry.checked(target, use.python, use.process) if target else Checked()


def package_conflict(inquiry: Inquiry, use: RuntimeUse) -> Finding | None:
    return next((fault for fault in checked(inquiry, use).faults if fault.cause is Cause.PACKAGE_CONFLICT), None)


def _of_session(inquiry: Inquiry, python: SeenPython, session: SeenSession) -> RuntimeUse:
    if not wanted_by(session) and not is_accelerator(session.provider):
        # Many programs catch the failure of a session on the GPU, and make another on the CPU.
        tries = (other for other in python.sessions if other.model == session.model and not other.provider)
        if (tried := next(filter(wanted_by, tries), None)) and session.provider:
            use = _of_session(inquiry, python, replace(session, asked=tried.asked, errors=tried.errors))
            return replace(use, session=replace(session, errors=tried.errors))
    if is_accelerator(session.provider):
        provider: str | None = session.provider
    else:
        provider = session.gpu_provider or session.refused or _steered_to(inquiry, session) or wanted_by(session)
    device = _device(inquiry, python, session, provider) if provider and session.gpu_provider else Whereabouts.ON_GPU
    where = device if is_accelerator(session.provider) else _off_the_gpu(session)
    if device is Whereabouts.NOT_KNOWN or (where is Whereabouts.ON_GPU and not session.runs):
        on_gpu = None
    else:
        on_gpu = device is Whereabouts.ON_GPU and session.gpu_runs > 0
    if session.pack and not session.ort_path and (pack := inquiry.pack_for(python, session.pack)):
        session = replace(session, ort_version=pack.ort_version, ort_path=os.path.join(pack.site, "onnxruntime"))
    runtime = session.ort_path, session.ort_version, _pack_of(inquiry, session)
    return RuntimeUse(where, on_gpu, provider, session, python, inquiry.process_of(python), *runtime)


def _steered_to(inquiry: Inquiry, session: SeenSession) -> str | None:
    """On a pack, a session that asks for any GPU gets the pack's provider."""
    wants_one = wanted_by(session) or session.fallback
    pack = inquiry.pack_holding(session.ort_path) if wants_one and session.available else None
    return pack.provider if pack and is_accelerator(pack.provider) else None


def _pack_of(inquiry: Inquiry, session: SeenSession) -> str | None:
    holder = inquiry.pack_holding(session.ort_path)
    return holder.id if holder else session.pack


def _off_the_gpu(session: SeenSession) -> Whereabouts:
    if not session.provider:
        return Whereabouts.NOT_MADE
    if session.cpu_won:
        return Whereabouts.CPU_WON
    if session.refused and not session.gpu_provider:
        return Whereabouts.REFUSED
    if session.fallback or (session.gpu_provider and session.errors):
        return Whereabouts.FELL_BACK
    wanted = wanted_by(session)
    if wanted is None:
        return Whereabouts.NEVER_ASKED
    ahead = session.asked[: session.asked.index(wanted)]
    return Whereabouts.CPU_FIRST if any(provider_named(name).on_cpu for name in ahead) else Whereabouts.DENIED


def _device(inquiry: Inquiry, python: SeenPython, session: SeenSession, name: str) -> Whereabouts:
    """What a provider for GPUs really computed on."""
    provider = provider_named(name)
    if session.steered_device:
        return _BY_REACH[provider.reaches_a_gpu(session.steered_device)]
    pack_id = _pack_of(inquiry, session)
    pack = inquiry.pack_for(python, pack_id) if pack_id else None
    if pack and pack.provider == name:
        if pack.spec["gpu"] == "none":  # A user's own pack may hold a provider's CPU device.
            return Whereabouts.ON_PROCESSOR
        return Whereabouts.ON_SOFTWARE if pack.software else Whereabouts.ON_GPU
    if provider.through_graphics_api and provider.builds.ran_on_software(inquiry.survey):
        return Whereabouts.ON_SOFTWARE
    reaches = provider.reaches_a_gpu(session.devices.get(name))
    if reaches is False and name not in session.asked:
        reaches = None  # A plugin, whose device the program chose in its SessionOptions.
    return _BY_REACH[reaches]


def _unrecorded_runtimes(inquiry: Inquiry, process: SeenProcess) -> Iterator[str]:
    """Each ORT in the process that no record accounts for."""
    pythons = inquiry.observation.pythons
    own = [python for python in pythons if python.pid in (process.pid, None)]
    recorded = tuple(session.ort_path for python in own for session in python.sessions if session.ort_path)
    recorded = tuple(os.path.normcase(os.path.realpath(folder)) + os.sep for folder in recorded)
    for library in () if inquiry.is_worker(process) else runtimes_in(process):
        if is_extension(library) and any(python.pid == process.pid for python in own):
            continue
        if not os.path.normcase(os.path.realpath(library)).startswith(recorded):
            yield library


def _of_process(inquiry: Inquiry, process: SeenProcess, runtime: str) -> RuntimeUse:
    from ortdoctor.inspection.builds import read_build

    path = Path(runtime)
    build = read_build(Disk(fold_case=this_platform().folds_case), path.parent, for_python=is_extension(runtime))
    use = RuntimeUse(Whereabouts.NOT_KNOWN, None, process=process, runtime=runtime, version=build.version)
    if pack := inquiry.pack_holding(runtime):
        use = replace(use, pack=pack.id)
    if loaded := next(filter(None, map(_provider_in, process.libraries)), None):
        return _with_provider(inquiry, replace(use, provider=loaded), process)
    if sought := sought_providers(process):
        wanted = (_provider_in(library.for_library or library.name) for library in sought)
        return replace(use, where=Whereabouts.DENIED, on_gpu=False, provider=next(filter(None, wanted), None))
    names = " ".join(map(os.path.basename, process.libraries)).lower()
    if any(part in names for provider in PROVIDERS for part in provider.telltales):
        built_in = provider_named(build.provider)
        return replace(use, provider=built_in.name if built_in.through_graphics_api else None)
    if build.core and provider_named(build.provider).on_cpu:
        return replace(use, where=Whereabouts.CPU_BUILD, on_gpu=False)
    return replace(use, where=Whereabouts.NEVER_ASKED if path.exists() else Whereabouts.NO_PROVIDER, on_gpu=False)


def _with_provider(inquiry: Inquiry, use: RuntimeUse, process: SeenProcess) -> RuntimeUse:
    """Having loaded a provider proves little. The driver's word, with no sign of a failure, is what counts."""
    no_driver = any(component_of(library.name) == Component.DRIVER for library in process.sought)
    failed = any(finding.component != Component.MODEL for finding in inquiry.printed)
    if process.gpus and not (failed or process.crash):
        return replace(use, where=Whereabouts.ON_GPU, on_gpu=True)
    if process.gpus:
        return use
    beyond_it = any(fault.component in (Component.DRIVER, Component.GPU) for fault in checked(inquiry, use).faults)
    if no_driver or beyond_it or (failed and not process.crash):
        return replace(use, where=Whereabouts.DENIED, on_gpu=False)
    return use


def sought_providers(process: SeenProcess) -> list[SoughtLibrary]:
    """The providers for a GPU, and the libraries of theirs, that it could not find."""
    return [
        library
        for library in process.sought
        if _provider_in(library.for_library or library.name) or _is_bridge(library, process)
    ]


def _is_bridge(library: SoughtLibrary, process: SeenProcess) -> bool:
    """ORT's C library opens this one just before the first provider that it is asked for. Python's opens it anyway."""
    return "providers_shared" in library.name and not any(map(is_extension, process.libraries))


def has_loaded_provider(process: SeenProcess) -> bool:
    return any(map(_provider_in, process.libraries))


def _provider_in(library: str) -> str | None:
    """ORT's name for the provider for GPUs that a file of this name holds."""
    from ortdoctor.inspection.builds import PROVIDER

    match = PROVIDER.fullmatch(os.path.basename(library))
    if match is None or match[1].lower() == "shared":
        return None
    part = match[1].lower()
    known = (provider.name for provider in PROVIDERS if part.startswith(provider.builds.part))
    name = next(known, f"{part.capitalize()}ExecutionProvider")
    return name if is_accelerator(name) else None
