"""The real Windows cuDNN of the default pack makes a tensor descriptor, which needs no GPU."""

import json
import shutil
import zipfile

from ortdoctor.facts.pack import ArchivePart
from ortdoctor.providers.nvidia.cudnn import named_parts
from ortdoctor.providers.nvidia.libraries import in_load_order
from tests.support import nvidia, real
from tests.support.binaries import write_pe
from tests.support.windows import ABI

LOAD_AND_CALL = """
    import json, runpy, sys
    from ortdoctor.standalone.platforms import linker
    script, paths = sys.argv[1], sys.argv[2:]
    linker.load_libraries(paths)
    sys.argv[1:] = ["13", "9", "descriptor"]
    runpy.run_path(script, run_name="__main__")
    print(json.dumps([path for path in linker.loaded_libraries() if "\\\\cudnn" in path[path.rfind("\\\\") :]]))
"""


def test_the_pinned_cudnn_answers_whatever_else_is_on_the_path(windows, tmp_path):
    archives = [one for one in real.archives("cuda13", system="windows", abi=ABI) if one.part is ArchivePart.CUDNN]
    with zipfile.ZipFile(real.download(archives)[0]) as wheel:
        wheel.extractall(tmp_path / "own", [name for name in wheel.namelist() if name.endswith(".dll")])
    paths = in_load_order((tmp_path / "own").rglob("*.dll"))
    for part in named_parts(paths[-1]):
        write_pe(tmp_path / "other" / f"cudnn_{part}64_9.dll")
    for variables in ({}, {"WINEPATH": tmp_path / "other"}):
        result = windows.python(LOAD_AND_CALL, nvidia.CALLS, *paths, env=variables)
        assert result.status == 0, result.err
        answer, loaded = map(json.loads, result.out.splitlines())
        assert (answer["statuses"]["cudnnBackendFinalize"], set(answer["statuses"].values())) == (0, {0})
        assert set(loaded) == set(map(windows.path, paths))
    shutil.rmtree(tmp_path / "own")
