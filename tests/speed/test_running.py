"""The rules of `watch`, on given figures, and the counting that gives them."""

import os
import struct
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ortdoctor.diagnosis.speed.cures import Placement
from ortdoctor.diagnosis.speed.growth import growth_in
from ortdoctor.diagnosis.speed.running import session_findings
from ortdoctor.diagnosis.watched import RuntimeUse, Whereabouts
from ortdoctor.diagnosis.watched.inquiry import Inquiry
from ortdoctor.diagnosis.watched.slowness import slowness_findings
from ortdoctor.facts.observation import Arrangement, Observation, SeenSession
from ortdoctor.facts.processes import Outside, SeenProcess
from ortdoctor.facts.speed import Comparisons, Pace
from ortdoctor.findings import Severity
from ortdoctor.observation.gpu_users import GpuUsers
from ortdoctor.observation.memory import MemoryMeter
from ortdoctor.providers import PROVIDERS, provider_named
from ortdoctor.providers.speed import cache_options
from ortdoctor.standalone.providers import nvidia
from ortdoctor.standalone.providers.speed_options import SPEED_OPTIONS
from ortdoctor.standalone.watching import record as layout
from ortdoctor.standalone.watching.pace import MemoryLog, Pacer
from ortdoctor.standalone.watching.trend import MOST_READINGS, Trend
from tests.runtime.models import CPU, CUDA

TENSORRT = "TensorrtExecutionProvider"
MB = 10**6


def alarms(runs=100, seconds=2.0, made=1, provider=CUDA, options=None, convolves=True, version="1.27.0", **pace):
    session = SeenSession("k", "m.onnx", (provider,), provider, ort_version=version, made=made, gpu_runs=runs)
    session = replace(session, seconds=seconds, pace=Pace(**pace), options_by_provider={provider: options or {}})
    findings = session_findings(session, Placement(provider, convolves, options=session.options, python_only=True))
    assert all(finding.severity is not Severity.ERROR for finding in findings)
    return [f"{one.summary} {one.advice}" for one in findings if one.severity is Severity.WARNING]


def search(way):
    return {"cudnn_conv_algo_search": way}


@pytest.mark.parametrize(
    "figures",
    [
        {"runs": 1, "making": 8, "first_runs": 2},
        {"made": 3, "runs": 3, "making": 9},
        {"made": 8, "runs": 8000, "making": 4},  # One for each thread.
        {"made": 50, "runs": 50, "seconds": 100, "making": 2, "first_runs": 100},
        {"made": 30, "runs": 0, "seconds": 0, "making": 9},  # It only looks at the model.
        {"changes": 60, "repeats": Comparisons(30, 1, 3)},  # One run was disturbed.
        {"changes": 90, "new_shapes": 90, "seconds": 9, "convolves": False},
        {"changes": 90, "new_shapes": 90, "seconds": 9, "provider": CPU},
        {"changes": 90, "new_shapes": 90, "seconds": 0.3},
        {"changes": 40, "provider": CPU, "repeats": Comparisons(30, 30, 0.9)},
        {"changes": 6, "runs": 10_000, "seconds": 200, "repeats": Comparisons(6, 6, 3)},
        {"options": search("EXHAUSTIVE"), "first_runs": 0.3},
        {"options": search("HEURISTIC")},
        {"options": search("DEFAULT"), "version": "1.18.1"},
        {"options": search("DEFAULT"), "convolves": False},
        {"provider": TENSORRT, "making": 300, "options": {"trt_engine_cache_enable": "True"}},
    ],
)
def test_a_sound_program_gets_no_alarm(figures):
    assert alarms(**figures) == []


@pytest.mark.parametrize(
    ("figures", "said"),
    [
        ({"made": 10, "runs": 10, "seconds": 1, "making": 9}, "10 sessions of m.onnx for 10 runs, which took 81%"),
        ({"made": 40, "runs": 2000, "making": 20}, "40 sessions"),
        ({"changes": 50, "seconds": 10, "repeats": Comparisons(20, 19, 3)}, "took about 75%"),
        ({"provider": TENSORRT, "changes": 99, "new_shapes": 8, "returns": Comparisons(8, 8, 1.6)}, "about 80%"),
        ({"changes": 99, "new_shapes": 99, "seconds": 40}, "prepares its work anew"),
        ({"changes": 99, "new_shapes": 99, "seconds": 40, "options": search("EXHAUSTIVE")}, '"HEURISTIC"'),
        ({"options": search("EXHAUSTIVE"), "seconds": 8, "first_runs": 6}, "set to EXHAUSTIVE"),
        (
            {"options": {"device_id": "1", **search("DEFAULT")}},
            '"device_id": "1", "cudnn_conv_algo_search": "HEURISTIC"',
        ),
        ({"provider": TENSORRT, "making": 300}, "trt_engine_cache_enable"),
        ({"provider": TENSORRT, "making": 300, "options": {"trt_engine_cache_enable": "False"}}, "at each start"),
    ],
)
def test_each_kind_of_slowness_is_named_once(figures, said):
    [alarm] = alarms(**figures)
    assert said in alarm and "C#" not in alarm


@pytest.mark.parametrize(("repeats", "notes"), [(0, 1), (9, 0)])
def test_ever_new_shapes_get_a_note_unless_they_were_seen_to_be_cheap(repeats, notes):
    pace = Pace(changes=90, new_shapes=90, repeats=Comparisons(repeats, 0, 0))
    session = replace(SeenSession("k", "m.onnx", (CPU,), CPU, made=1, gpu_runs=100), seconds=1, pace=pace)
    assert [one.severity for one in session_findings(session, Placement(CPU))] == [Severity.INFO] * notes


def readings(megabytes):
    return tuple((at, size * MB) for at, size in enumerate(megabytes))


LEAK = readings(300 + 10 * at + 150 * (at % 2) for at in range(40))


def test_only_memory_that_keeps_growing_counts():
    assert growth_in(LEAK) == (380 * MB, 840 * MB, 31)
    for sound in (
        [min(100 * at, 1500) for at in range(40)],  # It fills once.
        [300 + 900 * (at > 25) for at in range(40)],  # A further model.
        [300 + 90 * (at % 8) for at in range(40)],
        [300 + at for at in range(40)],
        [20_000 + 10 * at for at in range(40)],
        [100 * at for at in range(10)],
    ):
        assert growth_in(readings(sound)) is None


def outsider(output=b"", memory=(), gpu_memory=()):
    process = SeenProcess(7, "/app", gpu_memory=gpu_memory)
    seen = Observation(("app",), {}, Arrangement(), Outside(0, output, (process,)), memory={7: memory})
    return slowness_findings(Inquiry(seen), [RuntimeUse(Whereabouts.ON_GPU, True, CUDA, process=process)])


def test_a_program_of_another_language_is_judged_from_outside():
    assert outsider(b"12 Memcpy nodes are added to the graph") == []
    own, on_gpu = outsider(memory=LEAK, gpu_memory=LEAK)
    assert "from 380 MB to 840 MB in 31 s" in own.summary and "options.EnableCpuMemArena = false;" in own.advice
    assert (
        "on the GPU" in on_gpu.summary
        and 'AddConfigEntry("memory.enable_memory_arena_shrinkage", "gpu:0")' in on_gpu.advice
    )
    for warned in (
        "OP Conv(c) running in Fallback mode. May be extremely slow.",
        "550 Memcpy nodes are added to the graph",
    ):
        assert [finding.cause for finding in outsider(warned.encode("utf-16-le"))] == ["slow"]


def test_a_new_shape_is_compared_with_its_own_next_run(tmp_path):
    record, pacer = layout.Record(str(tmp_path)), Pacer()
    memory = MemoryLog(record)
    for size, seconds in [(1, 9), (1, 1), (2, 5), (2, 1), (3, 7), (2, 4), (3, 2), (3, 2)]:
        inputs = [("x", "f", (size,))]
        pacer.calls += 1
        pacer.note(record, memory, 0, pacer.inputs if inputs == pacer.inputs else inputs, seconds)
    pace = Pace.of(record.counts[layout.MAKING : layout.COLUMNS])
    assert pace == Pace(0, 9, changes=4, new_shapes=2, repeats=Comparisons(2, 1, 4), returns=Comparisons(2, 2, 9))
    assert [runs for runs, size in memory.trend.readings if size > MB] == list(range(1, 9))


@given(st.integers(1, 5000))
def test_a_trend_stays_small_and_even(length):
    trend = Trend(1)
    for place in filter(trend.is_due, range(length)):
        trend.add(place, 0)
    places = [place for place, _ in trend.readings]
    assert len(places) <= MOST_READINGS and places == list(range(0, length, int(trend.stride)))


def test_the_drivers_figure_for_a_process_is_read_and_kept():
    class Nvml:
        def nvmlDeviceGetComputeRunningProcesses_v3(self, handle, count, entries):
            count._obj.value = 2
            struct.pack_into("=I4xQ8xI4xQ", entries, 0, os.getpid(), 5 << 32, 9, 2**64 - 1)
            return 0

    listed = nvidia._users_of(Nvml(), None)
    assert listed == [(os.getpid(), 5 << 32), (9, None)]
    users = GpuUsers()
    users._watched[os.getpid()] = True
    with users._changed:
        users._note([(pid, "GPU", size) for pid, size in listed], 0)
    assert [size for _, size in users.memory_of(os.getpid())] == [5 << 32]


def test_the_record_keeps_every_option_that_a_rule_reads():
    traits = provider_named(CUDA).speed
    providers = [*(provider.name for provider in PROVIDERS), "TensorrtExecutionProvider"]
    caches = [name for provider in providers for name in cache_options(provider, "x")]
    assert {"migraphx_model_cache_dir", "trt_engine_cache_path"} <= set(caches)
    assert {traits.search.option, traits.pool[0], *caches} <= set(SPEED_OPTIONS)


def test_the_meter_keeps_the_long_lived_among_countless_processes():
    meter = MemoryMeter()
    for turn in range(500):
        meter.note(2 * turn, {1000 + turn: MB} | ({1: turn * 10 * MB} if turn < 400 else {}))
    assert len(meter.readings()) <= 64 and growth_in(meter.readings()[1])
