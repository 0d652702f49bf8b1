"""What the wizard's first page says of this computer, for someone who knows the words GPU and driver."""

from __future__ import annotations

import os
from pathlib import Path

from ortdoctor import words
from ortdoctor.facts.machine import Device, DeviceKind, Survey
from ortdoctor.facts.strength import best_first
from ortdoctor.findings import Cause, Component, Finding, Severity
from ortdoctor.gui.phrases import as_a_whole, joined, say
from ortdoctor.gui.values import Fact, Tone, Verdict
from ortdoctor.present.devices import jetson_line, memory_text
from ortdoctor.providers import describe_driver, provider_of
from ortdoctor.workflows.plan import SetupPlan

_LABELS = {DeviceKind.GPU: say("Graphics card (GPU)"), DeviceKind.NPU: say("Neural processor (NPU)")}
_ON_THE_CPU = say("Models can still run on the processor (CPU), only more slowly.")
_STOPPED = {
    Cause.SYSTEM_RUNTIME: (
        say("Your system needs an update first"),
        say("No model can run without it, not even on the CPU. Install it, then look again."),
    ),
    Cause.DISK_FULL: (say("There is not enough room"), say("Make room or choose another drive, then look again.")),
}
_STOPPED_OTHERWISE = say("Set-up cannot start yet"), say("Put this right, then look again.")
_DRIVER_TITLES = {
    Cause.DRIVER_MISSING: say("Your GPU needs a working driver"),
    Cause.DRIVER_TOO_OLD: say("Your GPU needs a newer driver"),
}


def stopped_by(finding: Finding) -> Verdict:
    return Verdict(Tone.BAD, *_STOPPED.get(finding.cause, _STOPPED_OTHERWISE))


def to_see_to(plan: SetupPlan) -> tuple[Finding, ...]:
    """The findings that the user can do something about. The others only explain the choice."""

    def matters(finding: Finding) -> bool:
        if finding not in plan.reasons:
            return True
        if finding.severity is Severity.INFO or not _has_its_hardware(plan):
            return False
        return finding.cause is not Cause.GPU_UNSUPPORTED

    return tuple(filter(matters, plan.findings))


def _has_its_hardware(plan: SetupPlan) -> bool:
    """An app may name a pack for a maker of whose devices this computer has none."""
    return provider_of(plan.pack).packs.has_hardware(plan.pack, plan.survey)


def verdict_of(plan: SetupPlan) -> Verdict:
    troubles, device = to_see_to(plan), shown_device(plan)
    if plan.obstacles:
        return stopped_by(plan.obstacles[0])
    if _is_shut_out(plan):
        text = say("Put that right as told below. Or go on now, and models will run more slowly.")
        return Verdict(Tone.WARNING, say("This container cannot reach your GPU"), text)
    if driver := next((finding for finding in troubles if finding.component == Component.DRIVER), None):
        text = say("See to it, then look again. Or go on now, and models will run more slowly.")
        return Verdict(Tone.WARNING, _DRIVER_TITLES.get(driver.cause, say("Your GPU's driver is not working")), text)
    if device is None and not troubles:
        boxed = say("A container sees a GPU only if it is started with one.") if plan.survey.container else ""
        return Verdict(Tone.NOTE, say("No GPU was found"), joined(boxed, _ON_THE_CPU))
    if device and plan.devices:
        text = say("It needs a download first. You see its size before it starts, and then we test that it works.")
        if not plan.archives:
            text = say("All that it needs is here already. We will test that it works.")
        return Verdict(Tone.NOTE if troubles else Tone.GOOD, say("We found your {device}", device=device.name), text)
    if device and troubles and troubles[0].cause is Cause.PLATFORM_UNSUPPORTED:  # Looking again will not change that.
        text = say("See below for what does. Set-up can still make models run on the processor (CPU).")
        return Verdict(Tone.NOTE, say("We have no download that suits your {device}", device=device.name), text)
    if troubles or device is None:
        return Verdict(Tone.WARNING, say("Your GPU cannot be used yet"), _ON_THE_CPU)
    return _left_idle(plan, device)


def _is_shut_out(plan: SetupPlan) -> bool:
    """The host may well have a working driver, so nothing here may say that there is none."""
    return plan.survey.container is not None and any(one.cause is Cause.DRIVER_MISSING for one in to_see_to(plan))


def _left_idle(plan: SetupPlan, device: Device) -> Verdict:
    """Nothing that the user could install would change it."""
    if plan.pack.on_cpu and any(fit.gpus for fit in plan.fits):
        text = say("Your {device} will not be used.", device=device.name)
        return Verdict(Tone.NOTE, say("This set-up is for the CPU"), text)
    if not plan.pack.on_cpu:
        title = say("This set-up needs another GPU than your {device}", device=device.name)
        return Verdict(Tone.NOTE, title, _ON_THE_CPU)
    text = say("No driver changes that. They can still run on the processor (CPU).")
    return Verdict(Tone.NOTE, say("Models cannot run on your {device}", device=device.name), text)


def shown_device(plan: SetupPlan) -> Device | None:
    """The one that the page is about: the one that will be used, unless a better one only lacks its driver."""
    lacks_driver = any(finding.component == Component.DRIVER for finding in to_see_to(plan))
    return next(iter(best_first(plan.survey.devices) if lacks_driver or not plan.devices else plan.devices), None)


def main_facts(plan: SetupPlan) -> tuple[Fact, ...]:
    device, driver = shown_device(plan), describe_driver(plan.survey)
    unseen = say("Not known until its driver works") if driver.wanted else say("None found")
    facts = [_device_fact(device) if device else Fact(_LABELS[DeviceKind.GPU], unseen)]
    if driver.wanted and (device is None or device.vendor is driver.maker):
        too_old = any(finding.cause is Cause.DRIVER_TOO_OLD for finding in to_see_to(plan))
        state = say("Too old") if too_old else as_a_whole(driver.state)
        if _is_shut_out(plan):
            state = say("Out of this container's reach")
        version = say("Version {number}", number=driver.version) if driver.version else ""
        facts.append(Fact(say("Driver"), state, version))
    elif any(finding.cause is Cause.DRIVER_MISSING for finding in plan.doubts):
        facts.append(Fact(say("Driver"), say("Not installed")))
    if plan.space:
        facts.append(Fact(say("Free space"), words.size(plan.space.free), _drive(plan.space.folder)))
    return tuple(facts)


def _device_fact(device: Device) -> Fact:
    memory = memory_text(device)
    name = device.name.partition(" (PCI ")[0]  # With no driver it has no name but its maker's and its numbers.
    return Fact(_LABELS[device.kind], name, say("{size} of memory", size=memory) if memory else "")


def _drive(folder: Path) -> str:
    real = Path(os.path.realpath(folder))
    top = next(filter(os.path.ismount, (real, *real.parents)), Path(real.anchor))
    if top.drive or top.name:
        return say("On the drive {name}", name=top.drive or str(top))
    return say("On the system's drive")


def further_facts(plan: SetupPlan) -> tuple[Fact, ...]:
    shown, driver = shown_device(plan), describe_driver(plan.survey)
    facts = [_device_fact(one)._replace(label=say("Also found")) for one in plan.survey.devices if one is not shown]
    if driver.wanted:
        facts.append(Fact(as_a_whole(driver.title), driver.line))
    if plan.survey.jetson:
        facts.append(Fact(say("Jetson"), jetson_line(plan.survey.jetson)))
    return (*facts, Fact(say("System"), _system(plan.survey)))


def _system(survey: Survey) -> str:
    name = survey.platform.title
    if survey.wsl:
        return say("{system}, 64-bit, under WSL", system=name)
    if survey.container:
        return say("{system}, 64-bit, in a container", system=name)
    return say("{system}, 64-bit", system=name)
