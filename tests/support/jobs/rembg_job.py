import os

import numpy
from job import CUDA, MODELS, finish
from PIL import Image, ImageDraw

os.environ["U2NET_HOME"] = str(MODELS / "rembg")
os.environ["NUMBA_DISABLE_JIT"] = "1"  # Or the import would spend a minute compiling what this job does not use.
from rembg import new_session, remove

picture = Image.new("RGB", (64, 64), "black")
ImageDraw.Draw(picture).rectangle((16, 16, 47, 47), "white")

providers = ["CUDAExecutionProvider", "CPUExecutionProvider"] if CUDA else ["CPUExecutionProvider"]
session = new_session("u2net_custom", model_path=str(MODELS / "rembg" / "mask.onnx"), providers=providers)
opacity = numpy.array(remove(picture, session=session))[:, :, 3]
finish(int((opacity > 127).sum()), opacity, [session.inner_session])
