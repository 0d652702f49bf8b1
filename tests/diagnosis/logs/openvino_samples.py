"""Logs written for these tests, around the messages that OpenVINO and its provider print. See samples.py."""

from tests.diagnosis.logs.samples import CAPI, ERROR, NOT_THERE, node

ADVICE = (
    "\n[W:onnxruntime:Default, onnxruntime_pybind_state.cc:1066 CreateExecutionProviderFactoryInstance] Failed to "
    "create OpenVINOExecutionProvider. Please refer to the requirements to ensure all dependencies are met."
)
PROVIDER_DLL = f"{CAPI}onnxruntime_providers_openvino.dll"


def refused(message):
    return f"[E:onnxruntime:Default, provider_bridge_ort.cc:2310 Create] [ERROR] [OpenVINO] {message}\n{ADVICE}"


def thrown(plugin, message):
    places = ("inference/src/cpp/core.cpp:120", f"plugins/intel_{plugin}/src/plugin.cpp:300")
    return "starting the camera\n" + "".join(f"Exception from src/{place}:\n" for place in places) + message


def on_linux(reason):
    return f"{ERROR}Failed to load library /opt/libonnxruntime_providers_openvino.so with error: {reason}{ADVICE}"


def on_windows(code):
    return f'{ERROR}LoadLibrary failed with error {code} "" when trying to load "{PROVIDER_DLL}"{ADVICE}'


def not_compiled(code, message=""):
    return thrown("npu", f"L0 pfnCreate2 result: ZE_RESULT_ERROR_{code}, code 0x78000004 . {message}")


SAMPLES = [
    (
        "driver-missing",
        "ocl-icd-libopencl1",
        f"Cannot load library '/opt/libopenvino_intel_gpu_plugin.so': libOpenCL.so.1{NOT_THERE}",
    ),
    ("driver-missing", "GPU.1, which", refused("Device GPU.1 is not available")),
    ("driver-missing", "no Intel GPU", refused("Device GPU is not available")),
    ("driver-missing", "intel-opencl-icd", thrown("gpu", "[GPU] Context was not initialized for 0 device")),
    (
        "driver-missing",
        "clinfo",
        thrown("gpu", "[GPU] Can't get FULL_DEVICE_NAME property as no supported devices found or an error happened"),
    ),
    ("driver-missing", "no NPU", refused("Device NPU is not available")),
    ("driver-missing", "/dev/accel", thrown("npu", "No available backend")),
    ("driver-too-old", "NPU driver", not_compiled("UNSUPPORTED_VERSION")),
    ("driver-too-old", "one release", thrown("npu", "Incompatibility between NPU plugin and driver! ")),
    ("library-missing", "intel-driver-compiler-npu", thrown("npu", "VCL compiler loading failed, aborting. Error: ?")),
    (
        "model-unsupported",
        "fixed shapes",
        not_compiled("INVALID_ARGUMENT", "[NPU_VCL] Compiler returned msg:\nUpper bounds were not specified, got the"),
    ),
    ("model-unsupported", "reshape_input", thrown("npu", "to_shape was called on a dynamic shape.")),
    ("model-unsupported", "compiler refused", not_compiled("UNKNOWN")),
    (
        "out-of-memory",
        "one block",
        thrown("gpu", "[GPU] Exceeded max size of memory object allocation: requested 5000000000 bytes, but max"),
    ),
    ("out-of-memory", "out of memory", thrown("gpu", "[GPU] Exceeded max size of memory allocation: Required 900")),
    ("out-of-memory", "resources", node("OpenVINO-EP-subgraph_1", thrown("gpu", "[GPU] out of GPU resources"))),
    ("driver-missing", "a device, gpu,", 'Device with "gpu" name is not registered in the OpenVINO Runtime'),
    (
        "driver-missing",
        "`device_type`",
        refused("You have selcted wrong configuration value for the key 'device_type'"),
    ),
    ("gpu-unsupported", "`precision`", refused("Unsupported inference precision is selected. CPU only supports FP32")),
    (
        "library-conflict",
        "one release of OpenVINO",
        on_linux("/opt/libopenvino_onnx_frontend.so.2541: undefined symbol: _ZN2ov4Node8validateEv"),
    ),
    ("library-conflict", "openvino 2025.4.1", on_windows(127)),
    ("library-missing", "`libs` folder", on_windows(126)),
    (
        "library-missing",
        "does not hold them",
        f'{ERROR}Error loading "{PROVIDER_DLL}" which depends on "openvino.dll" which is missing. (Error 126: "?")',
    ),
    ("library-missing", "install yours again", on_linux(f"libopenvino.so.2541{NOT_THERE}")),
    ("library-missing", "could not be started", ADVICE),
]

# Texts on which none of these rules may fire.
UNRELATED = [
    f"hashing tool: libOpenCL.so.1{NOT_THERE}",
    "scheduler: No available backend",
    "slider: Upper bounds were not specified",
    "[I:onnxruntime:] [OpenVINO-EP] Choosing Device: GPU , Precision: FP16",
]
