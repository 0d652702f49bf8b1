"""Windows Python and the real Windows cpu pack, under Wine."""

from tests.runtime.models import FLOATS, echo, endless
from tests.support.windows import windows_cpu  # noqa: F401

WORKERS = """
import os, sys, _winapi, numpy, ortdoctor
from psutil._psutil_windows import ppid_map  # The rest of psutil asks what Wine cannot answer.
def workers(parent=os.getpid()):
    found = []
    for pid in [pid for pid, its_parent in ppid_map().items() if its_parent == parent]:
        handle = _winapi.OpenProcess(_winapi.PROCESS_ALL_ACCESS, False, pid)
        if name_of(handle).endswith("python.exe"):
            found.append(handle)
    return found
def name_of(handle):
    import ctypes
    name, size = ctypes.create_unicode_buffer(1000), ctypes.c_ulong(1000)
    ctypes.windll.kernel32.QueryFullProcessImageNameW(ctypes.c_void_p(handle), 0, name, ctypes.byref(size))
    return name.value
"""


def test_shared_memory_a_killed_worker_and_a_hang(windows_cpu, tmp_path):  # noqa: F811
    (tmp_path / "echo é.onnx").write_bytes(echo(x=FLOATS))
    (tmp_path / "endless.onnx").write_bytes(endless())
    code = """
session = ortdoctor.Session(sys.argv[1])
given = [numpy.arange(size, dtype="f")[::-1] for size in (3, 5_000_000, 0, 3, 3, 99_000, 99_001)]
kept = [session.run(None, {"x": x})[0] for x in given]
(worker,) = workers()
_winapi.TerminateProcess(worker, 0xC0000005)
_winapi.WaitForSingleObject(worker, 60_000)  # It is to be dead before the next request.
kept += [session.run(None, {"x": x})[0] for x in given]
assert all(numpy.array_equal(*pair) for pair in zip(kept, given * 2))
print(session.provider, session.fallback.summary)
try:
    session.run(None, {"x": numpy.ones(1)})
except ortdoctor.InputError as mistake:
    print(mistake)
session.close()

with ortdoctor.Session(sys.argv[2], timeout=0.5, cpu_timeout=0.5, load_timeout=120) as session:
    try:
        session.run(None, {"n": 2**62})
    except ortdoctor.FindingError as failure:
        print(failure.finding.cause, workers())

print(ortdoctor.activate().pack, ortdoctor.Session(sys.argv[2], isolate=False).run(None, {"n": 5})[0])
import platformdirs
from ortdoctor import folders
del os.environ["ORTDOCTOR_HOME"]
assert folders.home() == platformdirs.user_data_path("ortdoctor", appauthor=False)
"""
    result = windows_cpu.python(WORKERS + code, tmp_path / "echo é.onnx", tmp_path / "endless.onnx")
    assert result.status == 0, result.err
    assert result.out.splitlines() == [
        "CPUExecutionProvider The worker process ended with 0xC0000005 (an invalid memory access). "
        "Nothing shows a fault of the GPU or the model.",
        "The input 'x' must be float32 (tensor(float)), and was given float64.",
        "hang []",
        "cpu 4",
    ]


def test_a_busy_worker_dies_with_its_killed_parent(windows_cpu, tmp_path):  # noqa: F811
    (tmp_path / "endless.onnx").write_bytes(endless())
    app = """
import sys, ortdoctor
session = ortdoctor.Session(sys.argv[1])
print("open", flush=True)
session.run(None, {"n": 2**62})
"""
    code = """
import subprocess
app = subprocess.Popen([sys.executable, "-c", *sys.argv[1:]], stdout=subprocess.PIPE)
try:
    assert app.stdout.readline().strip() == b"open"
    (worker,) = workers(app.pid)
    assert _winapi.WaitForSingleObject(worker, 500) == _winapi.WAIT_TIMEOUT
finally:
    app.kill()
if _winapi.WaitForSingleObject(worker, 20000) == _winapi.WAIT_TIMEOUT:
    _winapi.TerminateProcess(worker, 1)
    sys.exit("It lived on.")
"""
    result = windows_cpu.python(WORKERS + code, app, tmp_path / "endless.onnx")
    assert result.status == 0, result.err


def test_a_programs_own_sessions_share_a_worker_and_survive_it(windows_cpu, tmp_path):  # noqa: F811
    """Wine has no GPU, so ORT's idle Azure provider stands where a pack's would."""
    (tmp_path / "echo.onnx").write_bytes(echo(x=FLOATS))
    code = """
from concurrent.futures import ThreadPoolExecutor
from ortdoctor.runtime.lookup import find_pack
from ortdoctor.standalone import fallback, loader
os.environ["ORTDOCTOR_PYTHON"], pack = sys.executable, find_pack("cpu")
ort, pack.provider = loader.import_runtime(pack), "AzureExecutionProvider"
fallback.install(ort, pack)
sessions = [ort.InferenceSession(sys.argv[1], providers=[pack.provider]) for _ in range(2)]
def ask(number):
    x = numpy.full(number * 2000, number, "f")
    assert (sessions[number % len(sessions)].run(None, {"x": x})[0] == x).all()
with ThreadPoolExecutor(4) as pool:
    list(pool.map(ask, range(100)))
del sessions[1]
ask(2)
(worker,) = workers()
_winapi.TerminateProcess(worker, 0xC0000005)
_winapi.WaitForSingleObject(worker, 60_000)
ask(1)
print(sessions[0].get_providers(), workers())
"""
    result = windows_cpu.python(WORKERS + code, tmp_path / "echo.onnx")
    assert (result.out.strip(), "ended with 0xC0000005" in result.err) == ("['CPUExecutionProvider'] []", True), (
        result.err
    )
