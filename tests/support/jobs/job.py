"""What the jobs share. Each is started as `python NAME_job.py MODELS [--cuda]`, in the packages' own environment."""

import hashlib
import json
import os
import sys
from pathlib import Path

import numpy

os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_OFFLINE="1", DO_NOT_TRACK="1")

MODELS = Path(sys.argv[1])
CUDA = "--cuda" in sys.argv


def heard(samples, rate):
    return "a word" if 0.1 < len(samples) / rate < 3 and numpy.abs(samples).max() > 0.02 else "no word"


def finish(result, numbers, sessions):
    """`result` is the same on any device. `numbers` may differ in their last bits between a CPU and a GPU."""
    digest = hashlib.sha256(numpy.ascontiguousarray(numbers).tobytes()).hexdigest()[:16]
    print(json.dumps({"result": result, "digest": digest, "providers": [one.get_providers() for one in sessions]}))
