"""Generated environments and app folders, and described machines, for the static rules."""

import os
import struct

from ortdoctor.diagnosis.static import static_findings
from ortdoctor.facts.machine import Device, Driver, DriverState, Survey, Vendor
from ortdoctor.findings import Severity
from ortdoctor.inspection.gathering import inspect_target
from ortdoctor.platforms import X86_64, CLibrary, System, platform_of_system
from ortdoctor.platforms.linux import Linux
from tests.support.binaries import fatbin, write_elf, write_pe

WIDE = "sm_52 sm_60 sm_70 sm_75 sm_80 compute_80@8.2"
CUDNN_PARTS = {
    8: ("ops_infer", "cnn_infer", "adv_infer"),
    9: ("graph", "ops", "cnn", "adv", "engines_precompiled", "engines_runtime_compiled", "heuristic"),
}
WINDOWS = platform_of_system(System.WINDOWS)


def linux_with(glibc):
    return Linux(X86_64, CLibrary("glibc", glibc))


NO_GPU = Survey(linux_with((2, 36)), (), Driver(DriverState.ABSENT))


def machine(*capabilities, cuda=(13, 0), driver="580.95.05", glibc=(2, 36), **others):
    capabilities = capabilities or ((8, 9),)
    gpus = tuple(
        Device(f"GPU {n}", Vendor.NVIDIA, 1 << 33, capability, cuda_index=n)
        for n, capability in enumerate(capabilities)
    )
    return Survey(linux_with(glibc), gpus, Driver(DriverState.WORKING, driver, cuda), **others)


def findings(path, survey=None, **variables):
    return static_findings(inspect_target(path, variables), survey or machine())


def of_severity(severity, found):
    return [finding for finding in found if finding.severity is severity]


def errors(path, survey=None, **variables):
    return of_severity(Severity.ERROR, findings(path, survey, **variables))


def warnings(path, survey=None, **variables):
    return of_severity(Severity.WARNING, findings(path, survey, **variables))


def whole_text(finding):
    return "\n".join((finding.summary, *finding.evidence, finding.remedy))


def library_name(family, major, windows):
    return f"{family}64_{major}.dll" if windows else f"lib{family}.so.{major}"


def write(path, *imports, **options):
    return (write_pe if path.suffix in (".dll", ".pyd", ".exe") else write_elf)(path, imports, **options)


def write_cuda(folder, major=12, *, windows, code=WIDE):
    write(folder / library_name("cublasLt", major, windows))
    beside = {} if windows else {"runpath": "$ORIGIN"}
    write(
        folder / library_name("cublas", major, windows),
        library_name("cublasLt", major, windows),
        gpu_code=fatbin(code),
        **beside,
    )
    write(folder / library_name("cufft", major - 1, windows))
    write(folder / library_name("cudart", 110 if windows and major == 11 else major, windows))


def write_cudnn(folder, version=(9, 10, 2), *, windows, cuda=12, code=WIDE, cnn_imports=()):
    beside = {} if windows else {"runpath": "$ORIGIN"}
    write(folder / library_name("cudnn", version[0], windows), text=b"cudnn_ops", **beside)
    # As in the real ones, 9.20 names this part, and later releases also have it.
    late = library_name("cudnn_engines_tensor_ir", 9, windows) if version >= (9, 20) else ""
    if version >= (9, 21):
        write(folder / late, **beside)
    for part in CUDNN_PARTS[version[0]]:
        write(
            folder / library_name(f"cudnn_{part}", version[0], windows),
            *(cnn_imports if part.startswith("cnn") else ()),
            text=f"{library_name('cublasLt', cuda, windows)}\0{late * (part == 'graph')}".encode(),
            gpu_code=fatbin(code),
            exports={f"cudnn_{part}_version": struct.pack("3Bx", *reversed(version))},
            **beside,
        )


def write_providers(folder, *, windows, cuda=12, cudnn=9, code=WIDE, **options):
    """With no `cudnn`, the provider does not import it, as from ORT 1.28 on."""
    name = "onnxruntime_providers_{}.dll" if windows else "libonnxruntime_providers_{}.so"
    imports = [library_name(family, major, windows) for family, major in (("cublas", cuda), ("cudnn", cudnn)) if major]
    write(folder / name.format("shared"))
    imports += [name.format("shared"), "MSVCP140.dll", "KERNEL32.dll"] if windows else ["libc.so.6"]
    write(folder / name.format("cuda"), *imports, gpu_code=fatbin(code), exports={"GetProvider": b"\xc3"}, **options)


def windows_app(folder, native="", linker=(14, 40)):
    """A C++ app with all that it needs, or with `native` a .NET one that keeps ORT in that subfolder."""
    write(folder / "viewer.exe", *([] if native else ["onnxruntime.dll"]))
    if native:
        (folder / "viewer.runtimeconfig.json").write_text("{}")
    write(folder / native / "onnxruntime.dll", "MSVCP140.dll", version=(1, 20, 24), linker=linker, text=b"1.20.1")
    write_providers(folder / native, windows=True, version=(1, 20, 24), linker=linker)
    write_cuda(folder, windows=True)
    write_cudnn(folder, windows=True)
    return folder


def install(site, name, version, files=(), requires=()):
    """Record `files`, which are in place already, as a distribution."""
    folder = site / f"{name.replace('-', '_')}-{version}.dist-info"
    folder.mkdir(parents=True)
    lines = [f"Name: {name}", *(f"Requires-Dist: {text}" for text in requires), "", "Requires-Dist: in-the-description"]
    (folder / "METADATA").write_text("\n".join(lines))
    rows = [f"{path.relative_to(site).as_posix()},sha256=,{path.stat().st_size}\n" for path in files if path.is_file()]
    (folder / "RECORD").write_text("".join(rows))


def install_ort(
    site, name="onnxruntime-gpu", version="1.20.2", *, windows=False, python="311", extension=None, **provider
):
    """Writes over whatever ORT is there, as pip does."""
    capi = site / "onnxruntime" / "capi"
    before = set(capi.glob("*providers*"))
    suffix = "pyd" if windows else f"cpython-{python}-x86_64-linux-gnu.so"
    imports = [f"python{python}.dll", "MSVCP140.dll"] if windows else []
    options = {"text": b"numpy._core._multiarray_umath" + name.encode() * 500, **(extension or {})}
    write(capi / f"onnxruntime_pybind11_state.{suffix}", *imports, **options)
    (capi.parent / "__init__.py").write_text(f'__version__ = "{version}"\n')
    (capi / "build_and_package_info.py").write_text(f"package_name = '{name}'\n")
    if name == "onnxruntime-gpu":
        write_providers(capi, windows=windows, **provider)
    install(site, name, version, sorted(set(capi.parent.rglob("*")) - before))
    (site / "numpy").mkdir(exist_ok=True)


def venv(folder, rpath=None):
    """A Linux Python 3.11 that cannot be run, and its site-packages."""
    write_elf(folder / "bin" / "python3.11", program=True, rpath=rpath)
    os.symlink("python3.11", folder / "bin" / "python")
    (folder / "pyvenv.cfg").write_text(
        f"home = {folder / 'bin'}\ninclude-system-site-packages = false\nversion = 3.11.7\n"
    )
    site = folder / "lib" / "python3.11" / "site-packages"
    site.mkdir(parents=True)
    return site


def embedded_python(folder):
    """A Windows Python laid out as in ComfyUI's portable build, and its site-packages."""
    write(folder / "python.exe", "python311.dll")
    write(folder / "python311.dll")
    (folder / "python311._pth").write_bytes(b"../ComfyUI\r\npython311.zip\r\n.\r\n\r\n# comment\r\nimport site\r\n")
    site = folder / "Lib" / "site-packages"
    site.mkdir(parents=True)
    return site


def install_torch(site, cuda=12, cudnn=(9, 10, 2), *, windows):
    """With its libraries in torch/lib on Windows, and in NVIDIA's wheels on Linux."""
    lib = site / "torch" / "lib"
    lib.mkdir(parents=True)
    (lib.parent / "version.py").write_text(f"__version__ = '2.8.0+cu{cuda}8'\ncuda: Optional[str] = '{cuda}.8'\n")
    wheels = {} if windows else {part: site / "nvidia" / part / "lib" for part in ("cublas", "cudnn")}
    write_cuda(wheels.get("cublas", lib), cuda, windows=windows)
    write_cudnn(wheels.get("cudnn", lib), cudnn, windows=windows, cuda=cuda)
    for part, folder in wheels.items():
        install(site, f"nvidia-{part}-cu{cuda}", "1.0", folder.iterdir())
    if wheels:
        places = ":".join(f"$ORIGIN/../../nvidia/{part}/lib" for part in wheels)
        write(lib / "libtorch_global_deps.so", f"libcublas.so.{cuda}", f"libcudnn.so.{cudnn[0]}", runpath=places)
    install(site, "torch", "2.8.0", requires=[f"nvidia-{part}-cu{cuda}==1.0" for part in wheels])
