"""The start-up hook that `fix` copies into an environment, with nothing of ortdoctor beside it."""

import json
import shutil

from ortdoctor.children import STANDALONE
from ortdoctor.standalone import preload
from tests.support import wine


def test_a_listed_librarys_folder_is_searched_once_the_runtime_is_imported(windows, tmp_path):
    for name, source in preload.FILES.items():
        (copy := tmp_path / "hook" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(STANDALONE / source, copy)
    for folder in ("onnxruntime/capi", "maker/libs"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "onnxruntime/__init__.py").write_text("from . import capi")
    wine.build_program("int unused;", tmp_path / "maker/libs/maker.dll", "-shared")
    listed = {"version": 1, "libraries": ["maker/libs/maker.dll"], "package": "onnxruntime"}
    (tmp_path / "ortdoctor_preload.json").write_text(json.dumps(listed))
    code = """
    import json, os, sys
    sys.path.insert(0, sys.argv[1])
    import hook
    hook.install()
    before = os.environ["PATH"]
    import onnxruntime
    print(json.dumps(os.path.relpath(os.environ["PATH"].removesuffix(";" + before), sys.argv[1])))
    """
    assert windows.answer(code, tmp_path) == "maker\\libs"
