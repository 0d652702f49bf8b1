"""Rules about moving a Python environment to the GPU, and about whether an earlier fix still holds."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.target import Interpreter, Target
from ortdoctor.findings import Cause, Finding, warning
from ortdoctor.inspection.preloads import HOOK, LIST, PACKAGE, is_damaged, last_route
from ortdoctor.providers import CPU, provider_of
from ortdoctor.providers.wording import fix, installer_command
from ortdoctor.versions import version_numbers

if TYPE_CHECKING:
    from ortdoctor.diagnosis.fit import Fit
    from ortdoctor.facts.pack import PackSpec


def own_release(target: Target) -> str:
    """The newest ONNX Runtime that the app's installers have put there. Its models may need that one."""
    versions = [package.version for package in target.installed_ort]
    own_build = target.build if target.python and not target.python.overlay else None
    return max(versions, key=version_numbers, default=(own_build and own_build.version) or "")


def shipped_packs() -> list[PackSpec]:
    from ortdoctor.packs.catalogue import Catalogue  # Packs take pydantic, which is slow to import.

    return list(Catalogue())


def shipped_fits(target: Target, survey: Survey) -> list[Fit]:
    from ortdoctor.diagnosis.destinations import fits_for_moving

    return fits_for_moving(shipped_packs(), target, survey)


def idle_gpu(survey: Survey) -> Finding:
    """For any target with the CPU build, before its remedy is known."""
    summary = f"This is a CPU build of ONNX Runtime, so {survey.real_gpus[0].name} is not used."
    return warning(Cause.GPU_NOT_USED, summary)


def cpu_only(target: Target, survey: Survey) -> Finding:
    """For an environment with the CPU build, on a computer that has a GPU."""
    finding, release = idle_gpu(survey), own_release(target)
    usable = [fit.pack for fit in shipped_fits(target, survey) if not fit.obstacle]
    if not usable:
        return with_obstacle(finding, shipped_packs(), target, survey)
    if target.python and (is_switched_off(target.python) or _has_damaged_move(target.python)):
        return finding  # That finding has the cure.
    if any(provider_of(pack).fixes.may_offer(pack, release) for pack in usable):
        return finding.advising("", Action(Command.FIX_GPU, str(target.path), purpose="To give it the GPU"))
    return with_older_release(finding, target, max((pack.ort_version for pack in usable), key=version_numbers))


def _has_damaged_move(python: Interpreter) -> bool:
    return any(is_damaged(site) and last_route(site) is not None for site in python.sites)


def with_obstacle(finding: Finding, packs: Sequence[PackSpec], target: Target, survey: Survey) -> Finding:
    """With what keeps every GPU runtime from this computer."""
    from ortdoctor.diagnosis.destinations import fits_for_moving
    from ortdoctor.diagnosis.fit import reasons

    on_cpu = next(pack for pack in packs if pack.on_cpu)
    found = reasons(survey, fits_for_moving(packs, target, survey), on_cpu)
    if not found:
        return finding.with_evidence("no GPU was found that ONNX Runtime can use")
    return finding.with_evidence(found[0].summary).advising(found[0].advice)


def with_older_release(finding: Finding, target: Target, older: str) -> Finding:
    evidence = f"it has ONNX Runtime {own_release(target)}, and the newest that can use this GPU here is {older}"
    advice = f"The app's author would have to allow {CPU.project}=={older}."
    if broken := _pins_against(target, older):
        return finding.with_evidence(evidence, *broken).advising(advice)
    install = installer_command(target, "install", f"{CPU.project}=={older}")
    advice = f"An older release may refuse the app's models, so a fix does not choose one. To try it:\n  {install}"
    return finding.with_evidence(evidence).advising(advice, Action(Command.FIX_GPU, str(target.path)))


def _pins_against(target: Target, version: str) -> list[str]:
    from ortdoctor.facts.requirements import Pins  # Its parser is slow to import.

    return [str(pin) for pin in Pins(target).on(CPU.project or "") if not pin.allows(version)]


def earlier_fix(target: Target) -> Iterator[Finding]:
    python = target.python
    if python is None:
        return
    if is_switched_off(python):
        yield _switched_off(target, python)
    elif damaged := next(filter(is_damaged, python.sites), None):
        summary = "An earlier fix has lost some of its files, or they are damaged."
        yield warning(Cause.PACKAGE_CONFLICT, summary, str(damaged / PACKAGE), action=fix(target))
    yield from filter(None, [outgrown(target)])


def is_switched_off(python: Interpreter) -> bool:
    """Whether the files of a fix are there, and Python does not start them."""
    listing = [site for site in python.sites if os.path.isfile(site / LIST) and os.path.isdir(site / PACKAGE)]
    return bool(listing) and not (python.reads_pth_files and os.path.isfile(listing[0] / HOOK))


def _switched_off(target: Target, python: Interpreter) -> Finding:
    evidence = f"{HOOK} is gone from site-packages"
    if python.path_file and not python.reads_pth_files:
        evidence = f"{python.path_file} no longer has the line `import site`"
    return warning(Cause.PACKAGE_CONFLICT, "An earlier fix has been switched off.", evidence, action=fix(target))


def outgrown(target: Target) -> Finding | None:
    """Whether the app's packages have changed since a fix, so that they now want another release than it serves."""
    steering, build = target.python and target.python.steering, target.build
    if not (steering and steering.overlay and build and build.version):
        return None
    release = own_release(target)
    if release in ("", steering.made_for):
        return None
    broken = _pins_against(target, build.version)
    if not broken and version_numbers(release)[:2] <= version_numbers(build.version)[:2]:
        return None
    summary = f"The app has been updated to ONNX Runtime {release}, and an earlier fix still gives it {build.version}."
    evidence = words.listing(broken) if broken else "a model that needs the newer release would be refused"
    return warning(Cause.PACKAGE_CONFLICT, summary, evidence, action=fix(target))
