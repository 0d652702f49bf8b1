from job import CUDA, MODELS, finish, heard
from piper import PiperVoice, SynthesisConfig

voice = PiperVoice.load(MODELS / "piper" / "voice.onnx", use_cuda=CUDA)
(chunk,) = voice.synthesize("Hello", SynthesisConfig(noise_scale=0, noise_w_scale=0))
finish(heard(chunk.audio_float_array, chunk.sample_rate), chunk.audio_float_array, [voice.session])
