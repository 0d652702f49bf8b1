"""The rules of docs/architecture.md. Each test lists every place that breaks its rule."""

import ast
import graphlib
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import ortdoctor

PACKAGE = Path(ortdoctor.__file__).parent
LAYERS = ["standalone", "base", "binaries", "platforms", "facts", "download", "providers", "machine", "app_kinds"]
LAYERS += [
    "inspection",
    "observation",
    "packs",
    "proof",
    "diagnosis",
    "apps",
    "fix",
    "models",
    "runtime",
    "workflows",
    "present",
]
LAYERS += ["library", "gui", "cli", "freezing"]
FRONTS = {"library", "gui", "cli"}
# What a front may import. All else of the engine is reached through a workflow.
FOR_FRONTS = {"standalone", "base", "platforms", "facts", "providers", "workflows", "present", *FRONTS}
PROVIDER_NAME = re.compile(
    r"cuda|cudnn|cublas|nvidia|nvml|nvrtc|tensorrt|directml|dml|webgpu|openvino|onnxruntime.gpu"
    r"|rocm|migraphx|miopen|coreml|qnn",
    re.IGNORECASE,
)
# They define names that released files and programs use: the pack format's fields, a cause and the GPU makers.
RELEASED_NAMES = {"facts/pack.py", "facts/machine.py", "findings.py"}


class Module:
    def __init__(self, path, source=None):
        self.path = Path(path)
        self.tree = ast.parse(source or (PACKAGE / path).read_bytes())
        self.name = ".".join(["ortdoctor", *self.path.with_suffix("").parts]).removesuffix(".__init__")
        self.layer = layer(self.name)

    def inside(self, folder):
        return folder in self.path.parts[:-1]

    def nodes(self, *kinds):
        return (node for node in ast.walk(self.tree) if isinstance(node, kinds))

    def imports(self):
        """Each dotted name, also from inside functions and from what only a type checker reads."""
        for node in self.nodes(ast.Import):
            yield from (alias.name for alias in node.names)
        for node in self.nodes(ast.ImportFrom):
            above = ["ortdoctor", *self.path.parts][: -node.level] if node.level else []
            yield from (".".join(filter(None, [*above, node.module, alias.name])) for alias in node.names)

    def at(self, node):
        return f"{self.path.as_posix()}:{node.lineno}: {ast.unparse(node).splitlines()[0][:100]}"


def layer(dotted):
    part = dotted.split(".")[1]
    return part if (PACKAGE / part).is_dir() else "base"


MODULES = [
    Module(path.relative_to(PACKAGE))
    for path in sorted(PACKAGE.rglob("*.py"))
    if path.parent != PACKAGE or not path.name.startswith("__")
]


def wrong_imports(module):
    for name in module.imports():
        top = name.partition(".")[0]
        if top != "ortdoctor":
            foreign = module.layer == "standalone" and top not in (*sys.stdlib_module_names, "numpy", "onnxruntime")
            wrong = foreign or {"PySide6": "gui", "onnxruntime": "standalone"}.get(top, module.layer) != module.layer
        elif "." in name:
            upward = LAYERS.index(layer(name)) > LAYERS.index(module.layer)
            wrong = upward or (module.layer in FRONTS and layer(name) not in FOR_FRONTS)
        else:
            wrong = False
        if wrong:
            yield f"{module.path.as_posix()}: imports {name}"


def provider_names(module):
    """In identifiers, and in texts that are not prose: keys, file names and patterns."""
    if module.inside("providers") or module.path.as_posix() in RELEASED_NAMES:
        return
    for node in ast.walk(module.tree):
        names = [getattr(node, field, None) for field in ("id", "attr", "name", "arg", "module")]
        if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            text = str(node.value)
            names = [text] if " " not in text or re.search(r"\||\\[a-z.]", text) else []
        if any(isinstance(name, str) and PROVIDER_NAME.search(name) for name in names):
            yield module.at(node)


def system_branches(module):
    """A provider may keep a table by system. A binary's format is for `binaries` to tell apart."""
    if module.inside("platforms"):
        return
    keys = [key for table in module.nodes(ast.Dict) for key in table.keys] if module.inside("providers") else []
    for node in module.nodes(ast.Attribute):
        text = ast.unparse(node)
        of_format = text in ("Format.PE", "Format.ELF") and module.layer != "binaries"
        of_system = text in ("System.WINDOWS", "System.LINUX") and node not in keys
        if of_format or of_system or text in ("sys.platform", "os.name"):
            yield module.at(node)
    for node in module.nodes(ast.Compare):
        texts = {str(getattr(side, "value", "")).lower() for side in (node.left, *node.comparators)}
        if texts & {"windows", "linux", "win32", "nt", "posix", "pe", "elf"}:
            yield module.at(node)
    for node in module.nodes(ast.ImportFrom):
        if re.search(r"platforms\.(loader\.)?(linux|windows|posix|glibc)", node.module or ""):
            yield module.at(node)


def wording_read(module):
    """Comparing, searching or editing a finding's words."""
    methods = ("replace", "startswith", "endswith", "lower", "split", "partition", "find", "removeprefix")
    read = [side for node in module.nodes(ast.Compare) for side in (node.left, *node.comparators)]
    read += [node.value for node in module.nodes(ast.Attribute) if node.attr in methods]
    for call in module.nodes(ast.Call):
        read += call.args if getattr(call.func, "attr", "") in ("search", "match", "fullmatch", "sub") else ()
    yield from (module.at(node) for node in read if getattr(node, "attr", "") in ("summary", "remedy", "advice"))


def json_read(module):
    """A result stays typed until it is presented, so nothing takes a Report's details apart again."""
    yield from (module.at(node) for node in module.nodes(ast.Subscript) if getattr(node.value, "attr", "") == "details")


RULES = {
    wrong_imports: ("packs/store.py", "from ortdoctor.workflows import setup"),
    provider_names: ("packs/store.py", "usable = spec.gpu == 'nvidia'"),
    system_branches: ("packs/store.py", "windows = sys.platform == 'win32'"),
    wording_read: ("gui/window.py", "mendable = 'ortdoctor fix' in finding.remedy"),
    json_read: ("gui/window.py", "pack = report.details['pack']"),
}


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.__name__)
def test_no_module_breaks_the_rule(rule):
    assert list(rule(Module(*RULES[rule]))), "the rule does not see its own example"
    found = [place for module in MODULES for place in rule(module)]
    assert not found, "\n".join(found)


def test_imports_make_no_circle():
    known = {module.name for module in MODULES}
    graph = {
        module.name: {name if name in known else name.rpartition(".")[0] for name in module.imports()} - {module.name}
        for module in MODULES
    }
    assert list(graphlib.TopologicalSorter(graph).static_order())  # Raises CycleError, which names the circle.


def test_a_class_name_has_one_meaning():
    places = defaultdict(list)
    for module in MODULES:
        has_twin = module.inside("platforms") and module.layer in ("standalone", "observation")
        for node in module.nodes(ast.ClassDef):
            if not node.name.startswith("_") and not has_twin:
                places[node.name].append(module.name)
    assert {name: modules for name, modules in places.items() if len(modules) > 1} == {}


@pytest.mark.parametrize("name", ortdoctor.__all__)
def test_each_public_name_is_there(name):
    assert getattr(ortdoctor, name)


def test_importing_the_library_brings_nothing_heavy():
    program = "import sys, ortdoctor; ortdoctor.activate; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert not loaded & {"pydantic", "httpx", "PySide6", "numpy", "click", "psutil"}


if __name__ == "__main__":
    for rule in RULES:
        for module in MODULES:
            for place in rule(module):
                print(f"{place}  [{rule.__name__}]")
