"""What differs on Windows: access lists, the Store's Python, the system's proxy, and a log that processes share."""

from tests.support.server import closed_address
from tests.support.toys import noise_wheel
from tests.test_trace import WRITER, check_writers


def test_the_store_names_its_user_and_no_folder_has_a_mode(windows, home):
    """Wine keeps no access list as it was given, so this looks at what Windows is asked for."""
    code = """
    import ctypes, json, os, sys
    from ortdoctor import files, folders
    from ortdoctor.standalone.platforms import filesystem as access
    modes, lists, create = [], [], access._kernel.CreateDirectoryW
    sys.addaudithook(lambda event, details: event == "os.mkdir" and modes.append(details[1]))
    def watched(path, attributes):
        text, descriptor = ctypes.c_wchar_p(), ctypes.c_void_p(attributes._obj.descriptor)
        as_text = access._security.ConvertSecurityDescriptorToStringSecurityDescriptorW
        as_text(descriptor, 1, 4, ctypes.byref(text), None)
        lists.append(text.value)
        return create(path, attributes)
    access._kernel.CreateDirectoryW = watched
    files.make_private_folder(folders.home())
    files.make_staging_folder(folders.home())
    os.environ["USERPROFILE"] = str(folders.home().parent)
    files.make_private_folder(folders.home() / "in the profile")
    print(json.dumps([access.user_sid(), lists, modes]))
    """
    sid, lists, modes = windows.answer(code)
    assert sid.startswith("S-1-5-21-") and lists == [f"D:P(A;OICI;FA;;;{sid})(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)"]
    assert modes and 0o700 not in modes and len(list(home.iterdir())) == 2


def test_the_stores_python_keeps_its_packs_where_every_program_finds_them(windows, tmp_path):
    code = r"""
    import json, os, sys
    from ortdoctor import folders
    os.environ.update(USERPROFILE=sys.argv[1], LOCALAPPDATA=sys.argv[1] + r"\Local")
    def home(prefix):
        sys.base_prefix = prefix
        return os.path.relpath(folders.home(), sys.argv[1])
    usual, store = sys.base_prefix, r"C:\Program Files\WindowsApps\PythonSoftwareFoundation.Python.3.12_x64"
    found = [home(usual), home(store)]
    os.makedirs(folders.home())
    found.append(home(usual))
    os.renames(folders.home(), sys.argv[1] + r"\Local\ortdoctor")
    print(json.dumps([*found, home(store)]))
    """
    found = windows.answer(code, tmp_path, env={"ORTDOCTOR_HOME": None})
    assert found == ["Local\\ortdoctor", ".ortdoctor", ".ortdoctor", "Local\\ortdoctor"]


def test_the_systems_proxy_its_exceptions_and_its_script(own_windows, serve, tmp_path):
    wheel = noise_wheel(tmp_path)[0]
    proxy, mirror = serve([wheel]), serve([wheel])
    code = r"""
    import json, sys, winreg
    from ortdoctor.download.index import Index
    from ortdoctor.download.network import Hiccup
    key = winreg.CreateKey(winreg.HKEY_CURRENT_USER, r"Software\Microsoft\Windows\CurrentVersion\Internet Settings")
    def ask(index, **values):
        for name, value in values.items():
            winreg.SetValueEx(key, name, 0, winreg.REG_SZ if isinstance(value, str) else winreg.REG_DWORD, value)
        try:
            return len(Index(index).links("noise"))
        except Hiccup as hiccup:
            return "PAC" in hiccup.finding.remedy
    proxy, mirror, closed = sys.argv[1:]
    found = [ask(closed, ProxyEnable=1, ProxyServer=proxy), ask(mirror, ProxyOverride="127.0.0.*"), ask(closed)]
    print(json.dumps([*found, ask(closed, ProxyEnable=0, AutoConfigURL=closed + "proxy.pac")]))
    """
    found = own_windows.answer(code, f"127.0.0.1:{proxy.server_port}", mirror.url, closed_address())
    assert repr(found) == "[1, 1, False, True]" and len(proxy.requests) == len(mirror.requests) == 1


def test_processes_share_the_debug_log(windows, home):
    home.mkdir()
    writers = [windows.start_python(WRITER, number) for number in range(3)]
    assert [writer.communicate()[1] for writer in writers] == [b""] * 3
    check_writers(home)
