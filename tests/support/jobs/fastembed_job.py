from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from job import CUDA, MODELS, finish

NAME = "Xenova/all-MiniLM-L6-v2"
TextEmbedding.add_custom_model(NAME, PoolingType.MEAN, True, ModelSource(hf=NAME), dim=384, model_file="model.onnx")
folder = str(MODELS / "fastembed")
model = TextEmbedding(NAME, cache_dir=folder, specific_model_path=folder, cuda=CUDA)

others = ["The tax is due in May.", "A kitten is asleep."]
first, *rest = vectors = list(model.embed(["The cat sleeps.", *others]))
nearest = max(range(len(others)), key=lambda index: first @ rest[index])
finish(others[nearest], vectors, [model.model.model])
