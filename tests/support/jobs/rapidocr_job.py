import numpy
from job import CUDA, finish
from PIL import Image, ImageDraw, ImageFont
from rapidocr import RapidOCR

picture = Image.new("RGB", (256, 96), "white")
ImageDraw.Draw(picture).text((30, 20), "Hello", "black", ImageFont.load_default(48))

engine = RapidOCR(params={"EngineConfig.onnxruntime.use_cuda": CUDA, "Det.limit_side_len": 96})
result = engine(numpy.array(picture))
finish(
    list(result.txts),
    result.scores,
    [part.session.session for part in (engine.text_det, engine.text_cls, engine.text_rec)],
)
