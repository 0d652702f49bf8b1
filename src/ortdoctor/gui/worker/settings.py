"""Reading and changing the settings."""

from __future__ import annotations

from pathlib import Path

from ortdoctor import words
from ortdoctor.findings import Severity
from ortdoctor.gui.phrases import joined, say
from ortdoctor.gui.settings.values import FolderView, GpuRow, GpuView, NetworkView
from ortdoctor.gui.values import Question
from ortdoctor.gui.worker.line import Line
from ortdoctor.gui.worker.plainly import has
from ortdoctor.present.devices import memory_text
from ortdoctor.settings import NetworkSettings, change_settings, read_settings
from ortdoctor.workflows import gpu_choice, relocation
from ortdoctor.workflows.context import Options


def gpus(line: Line) -> GpuView:
    choice = gpu_choice.gpu_choice(progress=line)
    if choice.findings:  # The part on the packs' folder tells why, or else the computer's verdict does.
        return GpuView((), 0, say("No GPU can be chosen while GPU support cannot be read."))
    return _gpu_view(choice)


def choose_gpu(line: Line, key: str) -> GpuView:
    choice = gpu_choice.choose_gpu(Options(gpu=key), line)
    if has(choice.findings, Severity.ERROR):
        return _gpu_view(choice)
    passed = say("Your {device} passed its test, and is now in use.", device=choice.in_use)
    return _gpu_view(choice)._replace(message=passed if choice.in_use else say("Saved."))


def _gpu_view(choice: gpu_choice.GpuChoice) -> GpuView:
    now = say("Now your {device}.", device=choice.in_use) if choice.in_use and not choice.device else ""
    if choice.chosen and not choice.device:
        now = joined(say("The GPU that you chose is not in this computer now."), now)
    rows = [GpuRow(gpu_choice.AUTOMATIC, say("The best one, chosen for me"), now)]
    devices = [device for device in choice.devices if not device.software or device is choice.device]
    for device in devices:
        is_a_twin = sum(other.name == device.name for other in devices) > 1
        name = f"{device.name} ({choice.devices.index(device)})" if is_a_twin else device.name
        memory = memory_text(device)
        rows.append(GpuRow(device.key, name, memory and say("{size} of memory", size=memory)))
    chosen = devices.index(choice.device) + 1 if choice.device else 0
    none = say("No GPU was found in this computer.") if not (devices or choice.findings) else ""
    return GpuView(tuple(rows), chosen, none, choice.findings)


def folder(line: Line) -> FolderView:
    return _folder_view(relocation.packs_folder())


def move(line: Line, target: str | None) -> FolderView:
    def consent(plan: relocation.RelocationPlan) -> bool:
        sizes = {"size": words.size(plan.needed_bytes), "free": words.size(plan.free_bytes)}
        staying = words.size(plan.staying_bytes)
        lines = (
            say("It goes to {folder}.", folder=str(plan.target)),
            say("It takes {size} there, and {free} is free.", **sizes),
            say("That drive cannot share files, so it takes more room than now.") if plan.swells else "",
            say("Fixed apps keep their own {size} on the old drive.", size=staying) if plan.staying_bytes else "",
        )
        text = say("Every file is checked before the old one is removed. Your apps go on working.")
        return bool(line.ask(Question(say("Move GPU support?"), text, say("Move"), tuple(filter(None, lines)))))

    before = relocation.packs_folder()
    after = relocation.move_packs(Path(target) if target else None, consent, line)
    done = say("It is there already.") if after.path == before.path else say("It is now kept in the new place.")
    return _folder_view(after)._replace(message=done)


def start_afresh(line: Line) -> FolderView:
    text = say("It is forgotten, and set-up downloads it again. Apps that were fixed go on working.")
    if not line.ask(Question(say("Do without that GPU support?"), text, say("Start afresh"), destroys=True)):
        return folder(line)
    done = say("The usual folder is in use again. Set-up will download what is needed.")
    return _folder_view(relocation.discard_moved_packs(line))._replace(message=done)


def _folder_view(found: relocation.PacksFolder) -> FolderView:
    figures = ""
    if found.free_bytes is not None:
        figures = say("{free} free on that drive", free=words.size(found.free_bytes))
    if found.used_bytes:
        figures = joined(say("{used} in use", used=words.size(found.used_bytes)), figures, between="  ·  ")
    return FolderView(str(found.path), figures, found.is_usual, findings=found.findings)


def network(line: Line) -> NetworkView:
    stored = read_settings()
    return NetworkView(stored.index_url, stored.proxy)


def save_network(line: Line, index_url: str, proxy: str) -> NetworkView:
    aside = change_settings(index_url=index_url, proxy=proxy)
    kept = say("The file that could not be read is kept as {path}.", path=str(aside)) if aside else ""
    return network(line)._replace(message=joined(say("Saved."), kept))


def try_network(line: Line, index_url: str, proxy: str) -> NetworkView:
    from ortdoctor.workflows.connection import try_connection  # It takes time to import.

    trial = try_connection(NetworkSettings.checked(index_url=index_url, proxy=proxy), line)
    if trial.findings:
        return NetworkView(findings=trial.findings)
    if trial.proxy:
        works = say("It works. Downloads come from {server}, through {proxy}.", server=trial.server, proxy=trial.proxy)
        return NetworkView(message=works)
    return NetworkView(message=say("It works. Downloads come from {server}, with no proxy.", server=trial.server))
