"""A pack that is new in this release leaves nobody worse off. Toys stand in for the shipped packs, on made-up GPUs."""

import json

import pytest

from ortdoctor.facts.machine import Device, Driver, DriverState, Survey, Vendor
from ortdoctor.findings import Cause
from ortdoctor.gui.worker.overview import _proof_row
from ortdoctor.platforms import this_platform
from ortdoctor.workflows import context
from ortdoctor.workflows.readiness import readiness
from ortdoctor.workflows.standing import standing
from ortdoctor.workflows.validate import validate
from tests.support.toys import Toys
from tests.workflows.test_recovery import GPU, OLD_CPP, World, outcome

IRIS = Device("Iris Xe", Vendor.INTEL, adapter=0, adapter_driver=1, pci=(0x8086, 0x9A49))
RADEON = Device("Radeon", Vendor.AMD, adapter=0)
RTX = Device("RTX 4070", Vendor.NVIDIA, capability=(8, 9), cuda_index=0, adapter=1)
PLUGIN = {"plugin": {"module": "toy_plugin"}, "members": {"toy_plugin/__init__.py": "get_library_path = str"}}
OPENVINO = {"provider": "OpenVINOExecutionProvider", "gpu": "intel", "rank": 65, **PLUGIN}


@pytest.fixture
def have(monkeypatch):
    def install(*gpus):
        driver = Driver(DriverState.WORKING, "580.95", (13, 0)) if RTX in gpus else Driver(DriverState.ABSENT)
        monkeypatch.setattr(context, "survey_machine", lambda progress: Survey(this_platform(), gpus, driver))

    install(IRIS)
    return install


@pytest.fixture
def world(linux, tmp_path, serve, have):
    toys = Toys(tmp_path / "toys")
    toys.add("webgpu", provider="WebGpuExecutionProvider", gpu="any", rank=80)
    toys.add("openvino", **OPENVINO)
    toys.add("cuda13", **GPU, rank=10)
    return World(toys, serve())


@pytest.fixture
def upgraded(world, home):
    """Release 0.1.0 chose webgpu for the Intel GPU, and wrote no `considered`."""
    world.setup(pack="webgpu")
    state = json.loads((home / "state.json").read_text())
    for mine in state["pythons"].values():
        mine["named"] = False
        del mine["considered"]
    (home / "state.json").write_text(json.dumps(state))
    return world


@pytest.mark.parametrize(
    ("setting", "value", "cause"),
    [
        ("DEVICES", "", Cause.DRIVER_MISSING),
        ("IMPORT", OLD_CPP, Cause.SYSTEM_RUNTIME),
        ("RUN", "raise RuntimeError('never seen before')", Cause.RUN_FAILED),
    ],
)
def test_the_graphics_api_takes_over_from_a_makers_own_pack(world, monkeypatch, setting, value, cause):
    with monkeypatch.context() as broken:
        broken.setenv(f"TOY_OPENVINO_{setting}", value)
        assert (outcome(world.setup()), world.asked) == (("webgpu", [cause]), ["openvino", "webgpu"])
        assert (outcome(world.setup()), world.server.requests) == (("webgpu", [cause]), [])
        assert validate(world.options()).on_gpu and readiness(world.options()).on_gpu
    assert (outcome(world.setup()), world.server.requests) == (("openvino", []), [])


def test_a_working_pack_stays_and_the_new_one_is_offered(upgraded, have):
    kept = upgraded.setup()
    assert (outcome(kept), upgraded.steps) == (("webgpu", [Cause.HARMLESS]), ["survey"])
    have(Device(**vars(IRIS) | {"adapter_driver": 2}))
    for _ in range(2):
        assert (upgraded.setup().active_id, upgraded.server.requests) == ("webgpu", [])
    [offer] = kept.findings[0].actions
    assert outcome(upgraded.setup(pack=offer.pack)) == outcome(upgraded.setup()) == ("openvino", [])


def test_the_new_pack_takes_over_once_the_old_one_fails(upgraded, monkeypatch):
    monkeypatch.setenv("TOY_WEBGPU_RUN", "raise RuntimeError('never seen before')")
    assert outcome(upgraded.setup(afresh=True)) == ("openvino", [Cause.RUN_FAILED])


def test_new_hardware_still_gets_its_pack(upgraded, have):
    have(RTX, IRIS)
    assert outcome(upgraded.setup()) == ("cuda13", [])


def test_a_pack_is_new_only_until_setup_has_considered_it(world, have):
    have(RADEON)
    assert outcome(world.setup()) == ("webgpu", [])
    have(IRIS)
    assert outcome(world.setup()) == ("openvino", [])


def test_the_history_names_nvidias_driver_only_where_it_can_matter(world, have):
    have(RTX, IRIS)
    world.setup()
    world.setup(pack="openvino")
    labels = {past.record.pack: [fact.label for fact in _proof_row(past).facts] for past in standing().history}
    assert [pack for pack, shown in labels.items() if "NVIDIA driver" in shown] == ["cuda13"]


def test_an_apps_own_pack_is_not_held_back(upgraded):
    upgraded.toys.add("viewer", provider="ToyExecutionProvider", gpu="any", rank=5)
    assert upgraded.setup().active_id == "viewer"
