"""The real cuda13 pack over the simulated GPU. `test_endurance.py` goes through every kind of fault."""

import json
import logging
import shutil
import time

import numpy
import pytest
from onnx import TensorProto, helper

import ortdoctor
from ortdoctor import FindingError, InputError
from ortdoctor.runtime.faults import model_faults
from ortdoctor.workflows.readiness import readiness
from tests.runtime import models
from tests.runtime.models import CPU, CUDA, FLOATS, ask, build, network, run_program, tensor, wait_until
from tests.support.command import ortdoctor as command


def test_a_lasting_fault_is_told_once_and_holds_until_validate_passes(cuda_home, simulate, start, tmp_path, caplog):
    (path := tmp_path / "net.onnx").write_bytes(network())
    simulate(fault="illegal-address", fault_run=2)
    session = start(path, retry_after=0)
    ask(session)
    assert (session.provider, session.pack, session.fallback) == (CUDA, "cuda13", None)
    for seed in range(3):
        ask(session, seed)
    assert (session.get_providers(), session.pack, len(models.workers())) == ([CPU], "cpu", 1)
    assert session.fallback.cause == "illegal-memory-access"
    assert start.told == [session.fallback]
    (line,) = [record for record in caplog.records if record.levelno >= logging.WARNING]
    assert "net.onnx on the CPU [illegal-memory-access]" in line.getMessage()

    simulate()
    again = start(network())  # The model is known by its content.
    assert (again.provider, again.fallback.cause, len(start.told)) == (CPU, "illegal-memory-access", 2)
    assert start(network("another")).provider == CUDA
    with pytest.raises(FindingError, match="ortdoctor validate"):
        start(path, fallback=False)
    now = readiness()
    assert now.on_gpu
    assert [one.severity for one in now.findings if "net.onnx" in one.summary] == ["warning"]

    assert command("validate").status == 0
    assert start(path).provider == CUDA
    assert not [one for one in readiness().findings if "net.onnx" in one.summary]


def test_it_returns_after_a_passing_fault_and_waits_longer_each_time(cuda, simulate, start, monkeypatch):
    clock, ahead = time.monotonic, [0]
    monkeypatch.setattr(time, "monotonic", lambda: clock() + ahead[0])
    simulate(fault="oom-run")
    session = start(network(), retry_after=1000)

    def after(seconds):
        ahead[0] += seconds
        ask(session)
        time.sleep(0.05)
        return len(models.workers())

    assert (after(0), session.fallback.cause) == (1, "out-of-memory")
    assert (after(900), after(101)) == (1, 2)
    wait_until(lambda: ask(session) or len(start.told) == 2)
    simulate()
    assert (after(1900), after(101)) == (1, 2)
    wait_until(lambda: ask(session) or session.provider == CUDA)
    assert (session.fallback, len(models.workers()), len(start.told)) == (None, 1, 2)
    assert not (cuda / "faults").exists()


def test_without_fallback_the_finding_is_raised_and_the_next_run_is_on_the_gpu(cuda, simulate, start):
    simulate(fault="oom-run")
    session = start(network(), fallback=False)
    with pytest.raises(FindingError) as raised:
        ask(session)
    assert raised.value.finding.cause == "out-of-memory"
    simulate()
    ask(session)
    assert (session.provider, session.fallback, start.told) == (CUDA, None, [])


def test_the_callers_mistakes_cause_no_fallback(cuda, start):
    model = build([helper.make_node("MatMul", ["a", "b"], ["y"])], {"a": FLOATS, "b": FLOATS}, {"y": FLOATS})
    session, wide = start(model), numpy.ones((2, 3), numpy.float32)
    before = models.workers()
    with pytest.raises(InputError, match=r"dimension mismatch.*'a' was given as \[2, 3\]"):
        session.run(None, {"a": wide, "b": wide})
    assert session.run(None, {"a": wide, "b": wide.T})[0].tolist() == [[3, 3], [3, 3]]
    with pytest.raises(InputError, match="Expected a whole ONNX model"):
        start(model[:-40])
    with pytest.raises(InputError, match="Invalid device ID: 3"):
        start(model, device=3)
    with pytest.raises(InputError, match="use_tf33"):
        start(model, providers=[(CUDA, {"use_tf33": 0}), CPU])
    assert (session.provider, start.told, models.workers()) == (CUDA, [], before)
    assert not (cuda / "faults").exists()


def test_an_error_that_no_rule_knows_is_the_gpus_if_the_cpu_can_do_it(cuda, start):
    doubles = tensor(None, TensorProto.DOUBLE)  # The simulator computes in float32 only.
    session = start(build([helper.make_node("Sqrt", ["x"], ["y"])], {"x": doubles}, {"y": doubles}))
    assert session.run(None, {"x": numpy.array([9.0])})[0].tolist() == [3]
    assert (session.provider, start.told) == (CPU, [session.fallback])


def test_device_options_and_pack_are_heeded(cuda, simulate, start):
    simulate(gpus="First:8.9:8000;Second:8.6:8000")
    session = start(network(), None, [CUDA, CPU], [{"use_tf32": False}, {}], device=1)
    options = session.get_provider_options()[CUDA]
    assert (options["device_id"], options["use_tf32"]) == ("1", "0")
    assert start(network(), providers=[CPU]).pack == start(network(), pack="cpu").pack == "cpu"
    with pytest.raises(FindingError, match="ortdoctor setup --pack cuda12"):
        start(network(), pack="cuda12")


def test_a_store_that_cannot_be_written_and_a_callback_that_fails_lose_nothing(cuda, simulate, start, caplog):
    (cuda / "faults").touch()  # Permissions would not stop root.
    simulate(fault="segfault")
    session = start(network(), {"session.disable_cpu_ep_fallback": 1}, on_fallback=lambda _: ask(session) or 1 / 0)
    ask(session)
    assert "SIGSEGV" in session.fallback.summary
    assert "ZeroDivisionError" in caplog.text


def test_a_hang_holds_only_for_so_short_a_timeout_and_a_damaged_record_for_nothing(cuda, simulate, start):
    simulate(fault="hang")
    ask(start(network(), timeout=0.3, load_timeout=60))
    simulate()
    assert start(network(), timeout=0.3, load_timeout=60).fallback.cause == "hang"
    assert start(network(), timeout=60).provider == CUDA
    (path,) = (cuda / "faults").iterdir()
    stored = json.loads(path.read_text())
    assert len(model_faults(cuda, [stored["folder"]])) == 1
    changes = [{"version": 2}, {"time": "x"}, {"time": 1e300}, {"finding": []}, {"folder": []}, {"waited": {}}]
    for text in ("", "[]", path.read_text()[:50], *(json.dumps(stored | change) for change in changes)):
        path.write_text(text)
        assert model_faults(cuda, [stored["folder"]]) == []


def test_a_damaged_gpu_pack_is_named_and_the_cpu_takes_over(cuda_home, start):
    (folder,) = (cuda_home / "packs").glob("cuda13-*")
    next(folder.rglob("libcudnn_ops.so.9")).unlink()
    ask(session := start(network()))
    assert "libcudnn_ops.so.9 is missing" in session.fallback.summary
    code = "import ortdoctor; from tests.runtime.models import *; ask(s := ortdoctor.Session(network(), isolate=False))"
    assert run_program(f"{code}; print(s.pack, s.fallback.cause)") == "cpu library-missing"
    shutil.rmtree(folder)
    ask(session := start(network()))
    assert (session.provider, session.fallback.cause) == (CPU, "pack-invalid")
    assert not (cuda_home / "faults").exists()


# After an illegal access every CUDA call fails, and another thread's cuDNN call may be the first to be heard.
@pytest.mark.parametrize(
    ("fault", "causes"),
    [("illegal-address", ["illegal-memory-access", "cudnn-failure"]), ("device-busy", ["device-busy"])],
)
def test_in_the_callers_process_what_can_be_survived_is(cuda, simulate, fault, causes):
    simulate(fault=fault, fault_run="5+")
    out = run_program(
        """
        from concurrent.futures import ThreadPoolExecutor
        import numpy, pytest, ortdoctor
        from tests.runtime import models
        told = []
        session = ortdoctor.Session(models.network(), isolate=False, on_fallback=told.append)
        with pytest.raises(ortdoctor.InputError, match="must have the shape"):
            session.run(None, {"x": numpy.ones(3, "f")})
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda seed: models.ask(session, seed), range(100)))
        print(session.provider, session.pack, *(finding.cause for finding in told), len(models.workers()))
        """
    )
    assert out in [f"{CPU} cuda13 {cause} 0" for cause in causes]


def test_nothing_set_up():
    with pytest.raises(FindingError, match=r"Nothing is set up for Python 3\.\d+\. Run: ortdoctor setup"):
        ortdoctor.Session(network())
