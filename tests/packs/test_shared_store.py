"""One store serves Pythons of several architectures, and apps with older and newer releases of ortdoctor."""

import json
import sys

import pytest

from ortdoctor.errors import FindingError
from ortdoctor.facts.pack import PackSpec
from ortdoctor.facts.python import Python
from ortdoctor.facts.recipe import Recipe
from ortdoctor.findings import Cause
from ortdoctor.machine.pythons import ask_python
from ortdoctor.packs.catalogue import Catalogue, read_pack
from ortdoctor.packs.state import Proven
from ortdoctor.packs.store import Store
from ortdoctor.platforms import System, platform_of_system
from ortdoctor.standalone.installed import find_active, python_key

EMULATED, NATIVE = platform_of_system(System.WINDOWS), platform_of_system(System.WINDOWS, "arm64")
# Release 0.1.0 refuses a description with any other key in these places.
KNOWN_TO_THE_FIRST_RELEASE = {
    "spec": "format id title summary rank provider ort_version gpu cuda min_capability plugin licences requires "
    "builds archives",
    "archive": "part system pythons project url filename size sha256 unpacked kept libraries ort_version",
    "plugin": "module software_switch",
}


def for_both_architectures(pack):
    """The same bytes are pinned for both, so nothing but the architecture can tell the two apart."""
    data = pack.model_dump()
    twins = [archive | {"architecture": "arm64"} for archive in data["archives"]]
    return PackSpec.model_validate(data | {"archives": [*data["archives"], *twins]})


def describe(store, recipe, edit=lambda description: None):
    description = recipe.to_stored() | {"libraries": [], "version": 1}
    edit(description)
    (store.packs / recipe.name).mkdir(parents=True)
    (store.packs / recipe.name / "pack.json").write_text(json.dumps(description))


def test_a_native_python_shares_neither_state_nor_folder_with_an_emulated_one(home):
    store, pack = Store(), for_both_architectures(Catalogue().get("cpu"))
    emulated, native = (Recipe.of(pack, platform, "cp312") for platform in (EMULATED, NATIVE))
    describe(store, emulated)
    describe(store, native)
    proven = {"pack": "cpu", "folder": emulated.name, "gpu": None, "software": False}
    first_releases = {"chosen": "cpu", "named": False, "gpu": None, "active": "cpu", "proven": {"cpu": proven}}
    first_releases["previous"] = []
    (home / "state.json").write_text(json.dumps({"version": 1, "pythons": {"cp312": first_releases}}))

    def active(architecture):
        found = find_active(str(home), python_key("cp312", architecture))
        return found and found.folder

    assert (active("x86-64"), active("arm64")) == (str(store.packs / emulated.name), None)
    state, python = store.read_state(), Python(None, "cp312", architecture="arm64")
    state.of(python.key).activate(Proven(pack="cpu", folder=native.name))
    store.write_state(state)
    assert (active("x86-64"), active("arm64")) == (str(store.packs / emulated.name), str(store.packs / native.name))
    assert json.loads((home / "state.json").read_text())["pythons"]["cp312"].items() >= first_releases.items()
    # The first release clears away what it cannot read of the folders that begin as the emulated Python's do.
    assert emulated.name.startswith("cpu-cp312-") and not native.name.startswith("cpu-cp312-")
    assert native.name.startswith(python.folder_prefix("cpu"))
    assert {archive.architecture for archive in store.read_install(native.name).recipe.archives} == {"arm64"}


def test_archives_are_for_x86_64_unless_they_say_otherwise():
    assert Catalogue().get("cpu").pythons(EMULATED) and not Catalogue().get("cpu").pythons(NATIVE)


@pytest.mark.parametrize("pack_id", ["cpu", "cuda13", "directml", "tensorrt-rtx", "webgpu"])
def test_what_is_stored_is_only_what_was_installed_in_the_first_releases_words(pack_id):
    recipe = Recipe.of(for_both_architectures(Catalogue().get(pack_id)), EMULATED, "cp312")
    spec = recipe.to_stored()["spec"]
    assert [archive["sha256"] for archive in spec["archives"]] == [archive.sha256 for archive in recipe.archives]
    used = {"spec": spec, "archive": set().union(*spec["archives"]), "plugin": spec.get("plugin", ())}
    for place, keys in KNOWN_TO_THE_FIRST_RELEASE.items():
        assert set(used[place]) <= set(keys.split())
    assert Recipe.from_stored(recipe.to_stored()).name == recipe.name


def test_a_newer_releases_keys_and_systems_are_read_past_in_the_store(home):
    def as_a_newer_release(description):
        spec = description["spec"]
        for table in (description, spec, spec["plugin"], *spec["archives"]):
            table["invented_later"] = 1
        spec["archives"].append(spec["archives"][0] | {"system": "macos"})
        spec["builds"] = {"macos": {"min_macos": "14"}, "windows": {"invented_later": 1}}

    store, recipe = Store(), Recipe.of(Catalogue().get("webgpu"), EMULATED, "cp312")
    describe(store, recipe, as_a_newer_release)
    assert store.read_install(recipe.name).recipe.archives == recipe.archives


@pytest.mark.parametrize(
    "fields",
    [
        {"invented_later": 1},
        {"builds": {"macos": {}}},
        {"plugin": {"module": "toy", "device_kinds": ["CPU"]}},
        {"options": {"threads": 4}},
        {"gpu": "nvidia", "cuda": 13, "builds": {"linux": {"gpu_code": {"library": ["sm_eighty"]}}}},
    ],
)
def test_a_pack_file_stays_strict(toys, fields):
    toys.add("mine", **fields)
    with pytest.raises(FindingError) as refusal:
        read_pack(toys.catalogue / "mine.toml")
    assert refusal.value.finding.cause is Cause.PACK_INVALID


def test_a_python_of_another_architecture_is_refused(linux, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os\nreal = os.uname()\nos.uname = lambda: os.uname_result((*real[:4], 'aarch64'))\n"
    )
    (python := tmp_path / "python").write_text(f'#!/bin/sh\nPYTHONPATH={tmp_path} exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    with pytest.raises(FindingError) as refusal:
        ask_python(python)
    assert refusal.value.finding.cause is Cause.PLATFORM_UNSUPPORTED
    assert "Arm" in refusal.value.finding.evidence[0]
