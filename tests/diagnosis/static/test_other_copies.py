"""Copies of ONNX Runtime that an app may run in place of the one that is checked."""

import pytest

from ortdoctor.findings import Cause
from ortdoctor.inspection.gathering import inspect_target
from tests.support.launchers import put
from tests.support.targets import install, install_ort, venv, warnings, write

pytestmark = pytest.mark.usefixtures("linux")


def test_a_portable_python_without_the_flag_imports_the_users_copy(tmp_path):
    app, site = tmp_path / "app", "lib/python3.11/site-packages"
    python = write(app / "python/python3.11", program=True)
    path_file = put(app / "python/python3.11._pth", "import site\n")
    for folder in (python.parent / site, tmp_path / "user" / site):
        install_ort(folder, "onnxruntime")
    variables = {"PYTHONUSERBASE": str(tmp_path / "user")}

    def strays(path):
        return [one.evidence for one in warnings(path, **variables) if one.cause is Cause.PACKAGE_CONFLICT]

    script = put(app / "start.sh", "python/python3.11 app.py")
    assert strays(app) == strays(python) == [(f"Python imports {tmp_path / 'user' / site / 'onnxruntime'}",)]
    assert inspect_target(app, variables).build.site == python.parent / site
    put(script, "python/python3.11 -s app.py")
    assert strays(app) == strays(script) == []
    put(path_file, f"{site}\nimport site\n")  # What it lists comes first.
    assert strays(python) == []


def test_a_packages_own_command_with_ort_linked_in_is_named(tmp_path):
    site = venv(tmp_path)
    install_ort(site, "onnxruntime")
    for name, text in (("sorter", b"ORT_LOAD_CONFIG_FROM_MODEL\0"), ("helper", b"anything else\0")):
        write(tmp_path / "bin" / name, program=True, text=text)
        install(site, name, "1.0", requires=["onnxruntime>=1.17"])
        put(site / f"{name}-1.0.dist-info/RECORD", f"../../../bin/{name},sha256=,34000000\n")
    unchecked = [one.evidence for one in warnings(tmp_path) if one.cause is Cause.NOT_CHECKED]
    assert unchecked == [(f"seen in {tmp_path / 'bin/sorter'}",)]
