"""NVIDIA's real libraries outside any pack: two cuDNN releases that must not meet, and calls that need no GPU."""

import shutil
import zipfile
from pathlib import Path

from ortdoctor.facts.pack import Archive
from tests.support import real, tiers

# A script, for any Python. Its first lines say how to call it.
CALLS = Path(__file__).with_name("nvidia_calls.py")


def _cudnn(filename, size, sha256, unpacked):
    project = filename.partition("-")[0].replace("_", "-")
    return Archive(
        part="cudnn", system="linux", project=project, filename=filename, size=size, sha256=sha256, unpacked=unpacked
    )


# It asks for `cudnn_engines_tensor_ir`, and does not have it. PyTorch 2.12 and 2.13 pin it.
CUDNN_9_20 = _cudnn(
    "nvidia_cudnn_cu13-9.20.0.48-py3-none-manylinux_2_27_x86_64.whl",
    366173588,
    "0c45dd8eeb50b603f07995b1b300c62ffe6a1980482b82b3bcf94a4ca9d49304",
    493819932,
)


def libraries(archive):
    """A folder with that wheel's libraries, kept between runs. Link to its files, and never write there."""
    tiers.not_quick("it needs a real cuDNN")
    with real.locked(f"libraries/{archive.filename.removesuffix('.whl')}") as folder:
        if not folder.exists():
            (incoming := folder.with_name(f"{folder.name}.new")).mkdir(exist_ok=True)
            with zipfile.ZipFile(real.download([archive])[0]) as wheel:
                for name in (name for name in wheel.namelist() if ".so" in name or name.endswith(".dll")):
                    with wheel.open(name) as member, (incoming / Path(name).name).open("wb") as file:
                        shutil.copyfileobj(member, file, 2**20)
            incoming.rename(folder)
    return folder
