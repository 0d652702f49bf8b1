"""The system's interface, and a provider that `standalone` knows only from its pack."""

import ast
import json
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from ortdoctor.children import STANDALONE
from ortdoctor.standalone import loader, platforms, preload, takeover
from ortdoctor.standalone.installed import InstalledPack, pci_identity, python_key

NEW, CPU = "NewExecutionProvider", "CPUExecutionProvider"
PLUGIN = {"module": "new", "device_kinds": ["GPU", "NPU", "CPU"]}


def public_names(side, topic):
    body = ast.parse((STANDALONE / "platforms" / side / f"{topic}.py").read_bytes()).body
    assigned = [statement for statement in body if isinstance(statement, ast.Assign | ast.AnnAssign)]
    names = [node for statement in assigned for node in ast.walk(statement) if isinstance(node, ast.Name)]
    found = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    found |= {statement.name for statement in body if isinstance(statement, ast.FunctionDef)}
    return {name for name in found if not name.startswith("_")}


@pytest.mark.parametrize("topic", platforms.__all__)
def test_windows_has_all_of_the_interface(topic):
    assert set() < public_names("posix", topic) <= public_names("windows", topic)


def test_the_stores_key_names_any_architecture_but_the_first():
    assert [python_key("cp312", name) for name in ("x86-64", "arm64")] == ["cp312", "cp312-arm64"]


def test_the_pci_list_holds_gpus_and_npus_with_their_class(linux, tmp_path):
    for name, kind, model in ("a", "0x030200", 1), ("b", "0x120000", 2), ("c", "0x020000", 3), ("d", "junk", 4):
        (tmp_path / name).mkdir()
        for file, text in ("class", kind), ("vendor", "0x8086"), ("device", hex(model)):
            (tmp_path / name / file).write_text(text + "\n")
    assert platforms.hardware.pci_devices(str(tmp_path)) == [(0x8086, 1, 0x0302), (0x8086, 2, 0x1200)]
    assert platforms.hardware.pci_devices(str(tmp_path / "absent")) == []


@pytest.fixture
def pack(tmp_path):
    def make(gpu=None, **more):
        spec = {"id": "new", "provider": NEW, "ort_version": "1.32.0", "options": {"a": "pack", "b": "pack"}, **more}
        (tmp_path / "pack.json").write_text(json.dumps({"version": 1, "abi": "cp311", "libraries": [], "spec": spec}))
        return InstalledPack(str(tmp_path), gpu)

    return make


def device(kind, model, provider=NEW):
    hardware = SimpleNamespace(type=SimpleNamespace(name=kind), vendor_id=0x8086, device_id=model)
    return SimpleNamespace(ep_name=provider, device=hardware)


DEVICES = [device("CPU", 0), device("GPU", 9, f"{NEW}.AUTO"), device("NPU", 7), device("GPU", 5), device("GPU", 5)]


def attach(pack, devices, given=None):
    options = MagicMock()
    loader.attach_plugin(SimpleNamespace(get_ep_devices=lambda: devices), pack, options, given or {})
    [chosen], settings = options.add_provider_for_devices.call_args.args
    return [id(device) for device in devices].index(id(chosen)), settings


@pytest.mark.parametrize(
    ("stored", "taken"),
    [(None, 3), (pci_identity(0x8086, 7), 2), (pci_identity(0x8086, 5, 1), 4), ("adapter:8086:0005:Arc: A:1", 4)],
)
def test_a_plugins_device_is_chosen_by_kind_or_by_what_was_stored(pack, stored, taken):
    assert attach(pack(stored, plugin=PLUGIN), DEVICES, {"b": 1}) == (taken, {"a": "pack", "b": "1"})


@pytest.mark.parametrize(("stored", "offered"), [(None, 2), (pci_identity(0x8086, 5), 3), (pci_identity(0x8086, 0), 5)])
def test_neither_the_processor_nor_another_device_stands_in(pack, stored, offered):
    with pytest.raises(loader.NoDevice):
        attach(pack(stored, plugin=PLUGIN), DEVICES[:offered])


@pytest.mark.parametrize(
    ("asked", "given"),
    [
        (["UnheardOfExecutionProvider", CPU], [(NEW, {"a": "pack", "b": "pack"}), (CPU, {})]),
        ([(NEW, {"b": "own"})], [(NEW, {"a": "pack", "b": "own"})]),
        (["AzureExecutionProvider", CPU], ["AzureExecutionProvider", CPU]),
        (None, None),
    ],
)
def test_a_program_that_asks_for_any_accelerator_gets_the_packs_with_its_options(
    pack, tmp_path, monkeypatch, asked, given
):
    chosen = pack()
    monkeypatch.syspath_prepend(chosen.site)
    package = tmp_path / "site" / "onnxruntime"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(
        f"def get_available_providers(): return {[NEW, CPU]}\n"
        "def disable_telemetry_events(): pass\n"
        "class InferenceSession:\n"
        "    def set_providers(self): pass\n"
        "    def __init__(self, model, options, providers, provider_options): self.providers = providers\n"
    )
    spec, ort = takeover.PackFinder(chosen).find_spec("onnxruntime"), type(sys)("onnxruntime")
    spec.loader.exec_module(ort)
    assert ort.InferenceSession("model", providers=asked).providers == given


def test_a_fixs_hook_names_its_damaged_description_and_lets_the_program_run(tmp_path):
    listed = {"version": 1, "package": "onnxruntime", "libraries": [], "route": {"redirects": True, "device": None}}
    texts = {f"hook/{name}": (STANDALONE / source).read_text() for name, source in preload.FILES.items()}
    texts |= {"ortdoctor_preload.json": json.dumps(listed), "onnxruntime/__init__.py": "", "hook/runtime/pack.json": ""}
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-S", "-c", "import hook; hook.install(); import onnxruntime"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "pack.json is damaged). Run: ortdoctor check" in result.stderr
