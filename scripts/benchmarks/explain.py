"""Time and memory of `ortdoctor explain` on large logs: python scripts/benchmarks/explain.py [MEGABYTES]

Each log ends in one real failure, which must be found. The figures include starting the command. Linux only.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FAILURE = "\nCUDA failure 2: out of memory ; GPU=0 ; expr=cudaMalloc(&p, size);\n"
WORDS = (
    "the of is not to for in with request frame model node input output shape tensor memory device error status failed "
    "loaded version library session provider CUDA GPU batch worker queue cache file could found size engine driver"
)


def service(pick, number):
    text = " ".join(pick.choices(WORDS.split(), k=3))
    return (
        f"api-1  | 2026-03-01 10:{number % 60:02}:07.{number:06} INFO {text}; id={pick.getrandbits(64):x} took 12 ms\n"
    )


def verbose(pick, number):
    return (
        f"\x1b[0;93m2026-03-01 10:00:07.{number:09} [W:onnxruntime:, graph.cc:3587 CleanUnusedInitializersAndNodeArgs] "
        f"Removing initializer '{number}'. It is not used by any node and should be removed from the model.\x1b[m\r\n"
    )


def failing(pick, number):
    return f"plugin {number}: libexample{number}.so: cannot open shared object file: No such file or directory\n"


def nearly(pick, number):
    return (
        f"2026-03-01 10:00:07.{number:06}: W tensorflow/dso_loader.cc:64] Could not load dynamic library "
        "'libcudart.so.11.0'; dlerror: libcudart.so.11.0: cannot open shared object file: No such file or directory\n"
    )


def one_line(pick, number):
    return f"{pick.random():.6f}, "


def spaced(pick, number):
    return " ".join(verbose(pick, number).strip()) + "\n"


KINDS = {
    "a service's log, with prefixes": (service, "utf-8"),
    "the same in UTF-16": (service, "utf-16"),
    "coloured ONNX Runtime warnings": (verbose, "utf-8"),
    "the same with spaces between letters": (spaced, "utf-8"),
    "an unrelated error on every line": (failing, "utf-8"),
    "a near match on every line": (nearly, "utf-8"),
    "one line": (one_line, "utf-8"),
}


def write(path, line, encoding, size):
    pick = random.Random(0)
    piece = "".join(line(pick, number) for number in range(4000))
    with path.open("w", encoding=encoding, newline="") as file:
        while file.tell() < size:
            file.write(piece)
        file.write(FAILURE)


def measure(path):
    started = time.perf_counter()
    command = [sys.executable, "-m", "ortdoctor", "explain", "--json", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        report = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    if report["findings"][0]["cause"] != "out-of-memory":
        sys.exit(f"The failure was missed: {report}")
    seconds = time.perf_counter() - started
    return f"{seconds:5.2f} s  (CPU {usage.ru_utime + usage.ru_stime:5.2f} s)  {usage.ru_maxrss / 1024:4.0f} MiB"


def main():
    megabytes = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    runs = [(0, *next(iter(KINDS.items()))), (megabytes // 10, *next(iter(KINDS.items())))]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "big.log")
        for size, name, (line, encoding) in [*runs, *((megabytes, *kind) for kind in KINDS.items())]:
            write(path, line, encoding, size * 10**6)
            print(f"{size:4} MB  {name:38} {measure(path)}", flush=True)


if __name__ == "__main__":
    main()
