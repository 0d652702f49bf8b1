"""Five real, unmodified packages that use ONNX Runtime, on its plain CPU build, and a small job for each. Linux only.

`command(name)` is a job that asks for no GPU, and `command(name, cuda=True)` one that asks for CUDA in its package's
own way. `outcome(standard_output)` reads what it printed.

| Job | Model | Asked for CUDA on the CPU build, it |
|---|---|---|
| rapidocr | The three in its wheel | Logs a warning, and asks ORT for the CPU alone |
| piper | A published voice, with its noise off | Asks ORT for CUDA |
| fastembed | MiniLM, quantised, as a custom model | Raises ValueError before it makes a session |
| rembg | A generated stand-in that keeps what is bright, as a custom model | Asks ORT for CUDA |
| kokoro | Kokoro, quantised, with a generated stand-in for its voices | Asks ORT for CUDA |

The simulated GPU can run only rembg's model. The others load there, and fail in their first run.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy
from onnx import TensorProto, helper, numpy_helper, save

from tests.support import environments, published
from tests.support.real import locked

JOBS = Path(__file__).with_name("jobs")
NAMES = ("rapidocr", "piper", "fastembed", "rembg", "kokoro")
# What each job finds, on any device. For rembg it is how many pixels are kept.
RESULTS = {
    "rapidocr": ["Hello"],
    "piper": "a word",
    "fastembed": "A kitten is asleep.",
    "rembg": 1024,
    "kokoro": "a word",
}

_MINILM_FILES = {
    "onnx/model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    "config.json": "7135149f7cffa1a573466c6e4d8423ed73b62fd2332c575bf738a0d033f70df7",
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    "tokenizer_config.json": "9261e7d79b44c8195c1cada2b453e55b00aeb81e907a6664974b4d7776172ab3",
    "special_tokens_map.json": "b6d346be366a7d1d48332dbc9fdf3bf8960b5d879522b7799ddba59e76237ee3",
}


@dataclass(frozen=True)
class Outcome:
    result: object  # As in RESULTS.
    digest: str  # Of every bit of the output.
    providers: list  # Each session's own `get_providers()`.


def environment():
    """The cached environment. Leave it unchanged."""
    pins = [line for line in (JOBS / "pins.txt").read_text().splitlines() if not line.startswith("#")]
    return environments.cached("real-apps", f"install {' '.join(pins)}")


def command(name, cuda=False):
    python = environments.python_of(environment())
    with locked(f"models/apps/{name}") as folder:
        folder.mkdir(exist_ok=True)
        _MODELS[name](folder)
    return [str(python), str(JOBS / f"{name}_job.py"), str(folder.parent), *(["--cuda"] if cuda else [])]


def outcome(standard_output):
    return Outcome(**json.loads(standard_output.splitlines()[-1]))


def _piper(folder):
    if not (folder / "voice.onnx").exists():
        (folder / "voice.onnx").hardlink_to(published.piper_voice())
    path = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx.json"
    digest = "141d612cc0a95ed7efc1ca936b845c2364967f2e9217c5dbfcf69fc4d6c65860"
    published.fetch("rhasspy/piper-voices", path, folder / "voice.onnx.json", digest)


def _fastembed(folder):
    for path, digest in _MINILM_FILES.items():
        name = "model.onnx" if path.endswith(".onnx") else path
        published.fetch("Xenova/all-MiniLM-L6-v2", path, folder / name, digest)


def _rembg(folder):
    if (folder / "mask.onnx").exists():
        return
    nodes = [helper.make_node("Conv", ["picture", "sum"], ["light"]), helper.make_node("Sigmoid", ["light"], ["mask"])]
    picture = helper.make_tensor_value_info("picture", TensorProto.FLOAT, [1, 3, 320, 320])
    mask = helper.make_tensor_value_info("mask", TensorProto.FLOAT, [1, 1, 320, 320])
    weights = numpy_helper.from_array(numpy.ones((1, 3, 1, 1), numpy.float32), "sum")
    graph = helper.make_graph(nodes, "mask", [picture], [mask], [weights])
    save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 19)]), folder / "mask.onnx")


def _kokoro(folder):
    digest = "fbae9257e1e05ffc727e951ef9b9c98418e6d79f1c9b6b13bd59f5c9028a1478"
    published.fetch("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model_quantized.onnx", folder / "model.onnx", digest)
    if not (folder / "voices.npz").exists():
        styles = numpy.random.default_rng(0).normal(0, 0.1, (510, 1, 256))
        numpy.savez(folder / "voices.npz", plain=styles.astype(numpy.float32))


_MODELS = {"rapidocr": lambda _: None, "piper": _piper, "fastembed": _fastembed, "rembg": _rembg, "kokoro": _kokoro}
