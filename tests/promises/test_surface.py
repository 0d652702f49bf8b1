"""Every command, flag, public name and JSON key of each release is still there."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.promises import scenes
from tests.support.command import ortdoctor


def surface(*arguments):
    command = [sys.executable, Path(__file__).with_name("surface.py"), *arguments]
    return set(subprocess.check_output(command, text=True).splitlines())


def test_commands_and_flags(release):
    promised = release.facts("commands")
    flags = set(re.findall(r"accepts (\S+)", "\n".join(promised)))
    assert promised - surface("commands", *flags) == set()


def test_names_signatures_defaults_and_causes(release):
    assert release.facts("library") - surface("library") == set()


def test_the_wizard(release):
    pytest.importorskip("PySide6.QtWidgets", exc_type=ImportError)
    assert release.facts("window") - surface("window") == set()


@pytest.fixture
def lost_keys(release, serve, monkeypatch):
    def play(scene):
        serve((release.root / "inputs/wheels").iterdir())
        for name, value in scenes.settings(release.root).items():
            monkeypatch.setenv(name, value)
        found = scenes.key_facts(scene, release.root, ortdoctor)
        once_null = {fact.partition(" is ")[0] for fact in found}
        return sorted(release.facts(f"keys-{scene.__name__.replace('_', '-')}") - {*found, *once_null})

    return play


@pytest.mark.parametrize("scene", [scenes.with_toy_packs, scenes.with_a_broken_app])
def test_json_keys(lost_keys, scene):
    assert lost_keys(scene) == []


def test_json_keys_with_the_cpu_pack(lost_keys, cpu_home):
    assert lost_keys(scenes.with_the_cpu_pack) == []


def test_json_keys_with_the_cuda_pack(lost_keys, cuda_home):
    assert lost_keys(scenes.with_the_cuda_pack) == []
