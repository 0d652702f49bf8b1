import os

from job import CUDA, MODELS, finish, heard
from kokoro_onnx import Kokoro

os.environ["ONNX_PROVIDER"] = "CUDAExecutionProvider" if CUDA else "CPUExecutionProvider"

kokoro = Kokoro(str(MODELS / "kokoro" / "model.onnx"), str(MODELS / "kokoro" / "voices.npz"))
samples, rate = kokoro.create("Hi", voice="plain", trim=False)
finish(heard(samples, rate), samples, [kokoro.sess])
