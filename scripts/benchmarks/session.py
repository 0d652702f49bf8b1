"""Times `Session` beside a plain InferenceSession, weighs five of them, and times `import ortdoctor` with `activate()`.

    python scripts/benchmarks/session.py [--cpu-time]

It uses the `cpu` pack of ORTDOCTOR_HOME, so run `ortdoctor setup` first. It takes about a minute.
On a busy Linux computer, `--cpu-time` counts the processor time of caller and worker together, with one ORT thread.
"""

import compileall
import operator
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy
import psutil
from onnx import TensorProto, helper, numpy_helper

import ortdoctor

IMAGE = (1, 3, 640, 640)
TARGET_SECONDS = 0.010
CPU_TIME = "--cpu-time" in sys.argv
START = f"""
from time import {"process_time" if CPU_TIME else "perf_counter"} as clock
began = clock()
import ortdoctor
ortdoctor.activate()
print(clock() - began)
"""
MEMORY = """
import sys, numpy, psutil, ortdoctor
sessions = [ortdoctor.Session(path) for path in sys.argv[1:]]
for session in sessions:
    session.run(None, {"x": numpy.ones((1, 512), numpy.float32)})
print(sum(process.memory_info().rss for process in [psutil.Process(), *psutil.Process().children(recursive=True)]))
"""


def serialized(nodes, shape, weights=()):
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, size)] for name, size in (("x", shape), ("y", None))
    ]
    graph = helper.make_graph(nodes, "benchmark", *ends, weights)
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def convolutions(depth, outputs):
    """A stem with a stride of 8, `depth` layers of 32 channels, and a head that is pooled if it has no `outputs`."""
    random = numpy.random.default_rng(0)
    shapes = [(32, 3, 8, 8), *[(32, 32, 3, 3)] * depth, (outputs or 32, 32, 1, 1)]
    nodes, weights, last = [], [], "x"
    for index, shape in enumerate(shapes):
        values = random.normal(0, numpy.prod(shape[1:]) ** -0.5, shape).astype(numpy.float32)
        weights.append(numpy_helper.from_array(values, f"w{index}"))
        form = {"strides": [8, 8]} if index == 0 else {"pads": [shape[2] // 2] * 4}
        nodes.append(helper.make_node("Conv", [last, f"w{index}"], [last := f"c{index}"], **form))
    nodes.append(helper.make_node("Identity" if outputs else "GlobalAveragePool", [last], ["y"]))
    return serialized(nodes, IMAGE, weights)


def processor_clock():
    clocks = [~child.pid << 3 | 2 for child in psutil.Process().children()]  # As clock_getcpuclockid gives them.
    return lambda: time.thread_time() + sum(map(time.clock_gettime, clocks))


def times(action, count):
    found, clock = [], processor_clock() if CPU_TIME else time.perf_counter
    for _ in range(count):
        began = clock()
        action()
        found.append(clock() - began)
    return found


def use(session, feed):
    """Reads a number from each page of the output, since a page that is lent costs something only then."""
    session.run(None, feed)[0].ravel()[::1024].sum()


def compare(sessions, feed, rounds, count, call=lambda session, feed: session.run(None, feed)):
    """Each one's time. They take turns, with a pause for ORT's threads to stop spinning.

    A computer's speed drifts, so each is set against the first one's time in the same round.
    """
    found = [[] for _ in sessions]
    for _ in range(rounds):
        for session, seconds in zip(sessions, found, strict=True):
            time.sleep(0.08)
            seconds.append(statistics.median(times(lambda session=session: call(session, feed), count)[2:]))
    usual = statistics.median(found[0])
    return [usual * statistics.median(map(operator.truediv, seconds, found[0])) for seconds in found]


def options_of(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1 if CPU_TIME else 0
    return options


def all_three(ort, model):
    ours = [ortdoctor.Session(model, options_of(ort), isolate=isolate) for isolate in (True, False)]
    return ort.InferenceSession(model, options_of(ort)), *ours


def copy_seconds(session, feed):
    """Between runs, as a program meets it. A copy that is repeated at once stays in the cache, and is far quicker."""
    target, found = numpy.zeros(IMAGE, numpy.float32), []
    for _ in range(100):
        session.run(None, feed)
        found += times(lambda: numpy.copyto(target, feed["x"]), 1)
    return statistics.median(found)


def large(ort, title, outputs):
    feed = {"x": numpy.random.default_rng(1).random(IMAGE, numpy.float32)}
    depth = 8
    for _ in range(4):
        trial = ort.InferenceSession(convolutions(depth, outputs), options_of(ort))
        depth = max(1, round(depth * TARGET_SECONDS / min(times(lambda trial=trial: trial.run(None, feed), 30))))
    sessions = all_three(ort, convolutions(depth, outputs))
    plain, isolated, direct = compare(sessions, feed, 50, 7, use)
    copy = copy_seconds(sessions[0], feed)
    print(
        f"{title}: plain {plain * 1e3:.2f} ms, Session {isolated * 1e3:.2f} ms, isolate=False {direct * 1e3:.2f} ms; "
        f"one copy of the input {copy * 1e3:.2f} ms; slower by {(isolated - copy) / plain - 1:.1%} besides (goal 5%)"
    )


def tiny(ort):
    model = serialized([helper.make_node("Relu", ["x"], ["y"])], (1, 8))
    plain, isolated, direct = compare(all_three(ort, model), {"x": numpy.ones((1, 8), numpy.float32)}, 10, 1000)
    print(
        f"tiny call: plain {plain * 1e6:.1f} µs; Session adds {(isolated - plain) * 1e6:.1f} µs (goal 150), "
        f"and isolate=False {(direct - plain) * 1e6:.1f} µs"
    )
    if not CPU_TIME:
        print(f"opening a Session: {min(times(lambda: ortdoctor.Session(model).close(), 5)) * 1e3:.0f} ms")


def memory():
    """Five different models of 1 MB each, on the active pack."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{seed}.onnx") for seed in range(5)]
        for seed, path in enumerate(paths):
            weights = numpy_helper.from_array(numpy.random.default_rng(seed).random((512, 512), numpy.float32), "w")
            path.write_bytes(serialized([helper.make_node("MatMul", ["x", "w"], ["y"])], (1, 512), [weights]))
        one, five = (int(subprocess.check_output([sys.executable, "-c", MEMORY, *paths[:count]])) for count in (1, 5))
    print(
        f"memory: one Session {one / 1e6:.0f} MB, five {five / 1e6:.0f} MB, {five / one:.2f} times as much (goal 1.25)"
    )


def start():
    compileall.compile_dir(Path(ortdoctor.__file__).parent, quiet=2)  # As an installer does.
    seconds = [float(subprocess.check_output([sys.executable, "-c", START])) for _ in range(21)]
    print(f"import ortdoctor and activate(): {statistics.median(seconds) * 1e3:.1f} ms (goal 30)")


def main():
    try:
        ortdoctor.activate("cpu")
    except ortdoctor.OrtdoctorError as failure:
        sys.exit(str(failure))
    import onnxruntime as ort

    start()
    memory()
    tiny(ort)
    large(ort, "1×3×640×640 in, 32 numbers out", 0)
    large(ort, "1×3×640×640 in, 2.8 MB out, as from YOLO", 110)


if __name__ == "__main__":
    main()
