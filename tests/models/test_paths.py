"""Awkward paths, and too little memory."""

import os

import numpy as np
import onnx
import pytest

from ortdoctor.findings import Cause
from tests.models.reports import check_model, run_model
from tests.models.test_run import network
from tests.support.command import ortdoctor


def test_a_tilde_is_the_home_folder(cpu_home, tmp_path):
    network(tmp_path)
    np.savez(tmp_path / "x.npz", x=np.ones((1, 32), np.float32))
    env = {"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)}
    assert (
        ortdoctor("model", "repair", "~/network.onnx", "--output=~/copy.onnx", "--inputs=~/x.npz", env=env).status == 0
    )
    assert ortdoctor("model", "run", "~/copy.onnx", "--inputs=~/x.npz", env=env).status == 0


def test_a_path_that_is_not_utf8_runs_with_its_external_data(linux, cpu_home, tmp_path):
    (tmp_path / "plain").mkdir()
    onnx.save(onnx.load(network(tmp_path)), tmp_path / "plain/m.onnx", save_as_external_data=True, location="data")
    folder = (tmp_path / "plain").rename(tmp_path / os.fsdecode(b"mod\xe8les"))
    path = (folder / "m.onnx").rename(folder / os.fsdecode(b"caf\xe9.onnx"))
    assert run_model(path).details["outputs"][0]["shape"] == [1, 32]
    assert check_model(path).details["loads"]


def test_a_pipe_or_a_device_is_refused_unopened(linux, cpu_home, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    model = network(tmp_path)
    for arguments in (
        ["check", pipe],
        ["run", "/dev/zero"],
        ["run", model, "--inputs", pipe],
        ["repair", model, "-o", pipe],
    ):
        result = ortdoctor("model", *arguments, timeout=120)
        assert result.status == 2 and ("not a file" in result.err or "not an ordinary file" in result.err)


@pytest.mark.parametrize("room", [0.5, 1.5], ids=["to read", "to parse"])
def test_too_little_memory_is_not_taken_for_damage(linux, room, tmp_path):
    import resource

    import psutil

    size, model = 100 << 20, onnx.load(network(tmp_path))
    model.graph.initializer.add(name="large", data_type=onnx.TensorProto.UINT8, dims=[size], raw_data=bytes(size))
    onnx.save(model, path := tmp_path / "large.onnx")
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + int(room * size), before[1]))
    try:
        report = check_model(path)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
        path.unlink()
    assert [finding.cause for finding in report.findings] == [Cause.OUT_OF_MEMORY]
