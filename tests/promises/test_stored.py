"""What each release stored, and the settings that it printed, still work."""

import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import ortdoctor as library
from tests.promises import scenes, snapshots
from tests.support.command import ortdoctor

WHERE = "import onnxruntime; print(onnxruntime.__file__)"
# The rest describes the catalogue and the disk.
STORED = ("installed", "active", "chosen", "pythons", "active_for", "provider", "ort_version", "last_proof")


@pytest.fixture
def open_store(release, monkeypatch, serve):
    """Nothing may be downloaded again."""
    release.require_this_python()
    index = serve()

    def restored(name):
        monkeypatch.setenv("ORTDOCTOR_HOME", str(folder := release.restore(name)))
        return folder

    yield restored
    assert not index.requests


@pytest.fixture
def store(open_store):
    return open_store("store")


def pack_of(printed, store):
    """The pack that this path of a module lies in."""
    return Path(printed.strip()).relative_to(store / "packs").parts[0].partition("-")[0]


def within(now, then):
    """`now`, without the keys that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: within(now.get(key), then[key]) for key in then}
    return now


def listed(release):
    packs = ortdoctor("packs", "list", *release.catalogue, "--json").json["packs"]
    return {pack["id"]: pack for pack in packs if pack["installed"]}


def test_a_store_lists_what_it_did_and_is_whole(release, store):
    said = release.said(f"packs for {release.python}")
    then = {name: {key: pack[key] for key in STORED} for name, pack in said.items()}
    assert within(listed(release), then) == then
    verified = ortdoctor("packs", "verify", "--json")
    assert (verified.status, verified.causes, bool(verified.json["verified"])) == (0, [], True)


def test_programs_run_on_its_active_pack_with_no_new_set_up(store):
    assert pack_of(ortdoctor("run", "--", sys.executable, "-c", WHERE).out, store) == "fast"
    program = f"import ortdoctor; ortdoctor.activate(); {WHERE}"
    assert pack_of(subprocess.check_output([sys.executable, "-c", program], text=True), store) == "fast"


def test_a_new_set_up_downloads_nothing_and_keeps_the_other_pythons(release, store):
    assert ortdoctor("setup", "--pack", "fast", *release.catalogue, "--json").json["pack"] == "fast"
    before = release.said(f"packs for {release.python}")["fast"]["active_for"]
    assert listed(release)["fast"]["active_for"] == before
    assert pack_of(ortdoctor("run", "--", sys.executable, "-c", WHERE).out, store) == "fast"


def test_a_rollback_finds_the_pack_before(store):
    assert ortdoctor("packs", "rollback", "--json").json["pack"] == "earlier"


def test_the_pack_and_the_gpu_that_the_user_picked_stay_picked(release, open_store, simulate):
    open_store("gpu-store")
    simulate(gpus=scenes.TWO_GPUS)
    for command in (("validate",), ("setup", "--yes")):
        answer = ortdoctor(*command, *release.catalogue, "--json").json
        assert (answer["pack"], answer["gpu"]) == ("nvidia", "Second")


def test_a_recorded_fault_holds_until_the_pack_is_proven_again(release, store):
    with pytest.raises(library.FindingError) as refusal:
        library.Session(release.root / "inputs/plain.onnx", fallback=False)
    # Nothing crashes now, so only the record can know of this.
    assert refusal.value.finding.cause == "process-crash" and "SIGABRT" in refusal.value.finding.summary
    assert "process-crash" in ortdoctor("check", "--static", "--json").causes
    assert ortdoctor("validate", *release.catalogue).status == 0
    assert "process-crash" not in ortdoctor("check", "--static", "--json").causes


@pytest.mark.parametrize(("options", "pack"), [((), "fast"), (("--pack", "earlier", "--native"), "earlier")])
def test_settings_that_were_saved_in_a_profile_still_work(release, store, monkeypatch, options, pack):
    printed = release.said(" ".join(["env", *options]))
    names = re.compile(r"^export (\w+)=", re.MULTILINE)
    assert set(names.findall(printed)) <= set(names.findall(ortdoctor("env", *scenes.SHELL, *options).out))

    saved = printed.replace("<SITE>", str(Path(library.__file__).parents[1]))
    venv.create(release.root / "bare", symlinks=True)
    monkeypatch.delenv("ORTDOCTOR_HOME")
    command = ["sh", "-c", saved + '"$0" -c "$1"', release.root / "bare/bin/python", WHERE]
    assert pack_of(subprocess.check_output(command, text=True), store) == pack


def test_a_bundle_installs_offline(release, open_store):
    bundle = release.restore("bundles") / f"{release.python}.zip"
    result = ortdoctor("packs", "import", bundle, *release.catalogue, "--json")
    assert (result.status, result.json["pack"]) == (0, "fast")
    assert listed(release).keys() == {"fast", "cpu"}


@pytest.mark.parametrize("name", ["app", "venv"])
def test_a_fix_still_holds_and_is_undone_to_the_byte(release, name):
    target, before = release.restore(name), release.said(f"{name} before its fix")
    assert "library-missing" not in ortdoctor("check", target, "--static", "--json").causes
    undone = ortdoctor("fix", target, "--undo", "--json")
    assert (undone.status, undone.json["steps"]) == (0, release.said(f"steps for {name}"))
    assert snapshots.digests(target) == before
    assert "library-missing" in ortdoctor("check", target, "--static", "--json").causes
