"""Logs written for these tests, around the messages that ONNX Runtime and the libraries under it print.

Each is (first cause, a text that the finding's summary or remedy must hold, the log).
"""

ERROR = "[E:onnxruntime:Default, provider_bridge_ort.cc:2331 TryGetProviderInfo_CUDA] [ONNXRuntimeError] : 1 : FAIL : "
ADVICE = (
    "\n[W:onnxruntime:Default, onnxruntime_pybind_state.cc:1013 CreateExecutionProviderFactoryInstance] Failed to "
    "create CUDAExecutionProvider. Require cuDNN 9.* and CUDA 13.*. Please install all dependencies"
)
NOT_THERE = ": cannot open shared object file: No such file or directory"
CAPI = "C:\\Users\\Some One\\app\\onnxruntime\\capi\\"


def call(failure, expression="cudaSetDevice(info_.device_id)"):
    return f"onnxruntime::CudaCall {failure} ; GPU=0 ; hostname=workbench ; file=a.cc ; line=7 ; expr={expression};"


def node(operator, message):
    name = f"/a_b/{operator}_7"
    return f"Non-zero status code returned while running {operator} node. Name:'{name}' Status Message: {message}"


def provider(reason):
    return f"{ERROR}Failed to load library /opt/libonnxruntime_providers_cuda.so with error: {reason}{ADVICE}"


def directml(code):
    return (
        f"providers\\dml\\DmlExecutionProvider\\src\\A.cpp(22)\\onnxruntime.dll!00007FF8: Exception(1) tid(1f0) {code}"
    )


FRONTEND = node("Conv", call("CUDNN_FE failure 11: CUDNN_BACKEND_API_FAILED", "s_.cudnn_fe_graph->execute()"))
RESHAPE = "The input tensor cannot be reshaped to the requested shape. Input shape:"
GENAI = "RuntimeError: Cuda interface not available: Failed to load library: "

SAMPLES = [
    (
        "package-conflict",
        "install onnxruntime-genai-cuda",
        f"{GENAI}/opt/app/onnxruntime_genai/libonnxruntime-genai-cuda.so{NOT_THERE}",
    ),
    (
        "package-conflict",
        "install onnxruntime-genai-cuda",
        f'{GENAI}Error loading "onnxruntime-genai-cuda.dll" which is missing. (Error 126)',
    ),
    (
        "library-missing",
        "cublasLt64_12.dll was not found",
        f'{GENAI}Error loading "onnxruntime-genai-cuda.dll" which depends on "cublasLt64_12.dll" which is missing.',
    ),
    ("library-missing", "libcufft.so.12 was not found", f"{GENAI}libcufft.so.12{NOT_THERE}"),
    (
        "package-conflict",
        "install onnxruntime-genai-directml",
        "RuntimeError: DML provider requested, but the installed GenAI has not been built with DML support",
    ),
    ("library-missing", "needs CUDA 13 and cuDNN 9", "ImportError: libcudart.so.13" + NOT_THERE),
    ("library-missing", "libcublasLt.so.13 was not found", provider("libcublasLt.so.13" + NOT_THERE)),
    ("library-missing", "needs CUDA 12 and cuDNN 9", "onnxruntime-gpu==1.22.0\nlibcudnn.so.9" + NOT_THERE),
    ("library-missing", "needs CUDA 12;", "onnxruntime-gpu==1.17.1\nlibcufft.so.11" + NOT_THERE),
    ("library-missing", "needs CUDA 11", "Library cudart64_110.dll is not found or cannot be loaded"),
    ("library-missing", "needs TensorRT 10", "\tlibnvinfer_plugin.so.10 => not found"),
    ("library-missing", "zlibwapi.dll", "Could not locate zlibwapi.dll.\nexited with code -1073740791"),
    (
        "library-missing",
        "its own libraries",
        "Invalid handle. Cannot load symbol cudnnGetVersion\nAborted (core dumped)",
    ),
    (
        "library-missing",
        "cublasLt64_12.dll was not found",
        f'{ERROR}Error loading "{CAPI}onnxruntime_providers_tensorrt.dll" which depends on "cublasLt64_12.dll" '
        'which is missing. (Error 126: "Das angegebene Modul wurde nicht gefunden.")\n'
        "Please install TensorRT libraries as mentioned",
    ),
    (
        "library-missing",
        "onnxruntime_providers_cuda.dll could not be loaded",
        f'{ERROR}LoadLibrary failed with error 126 "" when trying to load "{CAPI}onnxruntime_providers_cuda.dll"',
    ),
    (
        "library-missing",
        "libcudnn.so was not found",
        "[ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : "
        + node("Conv", "cuDNN is unavailable or disabled for CUDA Execution Provider: dlopen failed for libcudnn.so: ")
        + f"libcudnn.so{NOT_THERE}",
    ),
    ("library-missing", "provider", "OrtSessionOptionsAppendExecutionProvider_Cuda: Failed to load shared library"),
    ("library-missing", "providers_cuda.dll", 'Error loading "C:appcapionnxruntime_providers_cuda.dll" which dep'),
    ("library-conflict", "libcudnn_ops.so.9", provider("/usr/lib/libcudnn_ops.so.9: undefined symbol: _ZN5cudnn3ops")),
    ("library-conflict", "cudnn_cnn64_9.dll", f'[WinError 127] Introuvable. Error loading "{CAPI}cudnn_cnn64_9.dll"'),
    ("driver-missing", "libcuda.so.1", provider("libcuda.so.1" + NOT_THERE)),
    (
        "driver-missing",
        "nvcuda.dll",
        f'Error loading "{CAPI}onnxruntime.dll" which depends on "nvcuda.dll" which is missing',
    ),
    ("driver-missing", "CUDA_VISIBLE_DEVICES", call("CUDA failure 100: no CUDA-capable device is detected")),
    ("driver-missing", "number 1", "Invalid device ID: 1, must be between 0 (inclusive) and 1 (exclusive)."),
    (
        "driver-too-old",
        "nvidia-smi",
        call("CUDA failure 35: CUDA driver version is insufficient for CUDA runtime version"),
    ),
    (
        "driver-too-old",
        "CUDA 13 needs driver 580",
        "requirement error: unsatisfied condition: cuda>=13.0, please update",
    ),
    ("driver-too-old", "PTX", node("Relu", "CUDA error cudaErrorUnsupportedPtxVersion:the provided PTX was compiled")),
    ("driver-mismatch", "Restart", call("CUDA failure 803: system has unsupported display driver")),
    ("gpu-unsupported", "'/a_b/Relu_7'", node("Relu", "CUDA error cudaErrorNoKernelImageForDevice:no kernel image")),
    ("gpu-unsupported", "no code", call("CUDA failure 209: ?")),
    ("gpu-unsupported", "dxdiag", directml("887A0004 指定的设备接口或功能级别不受支持")),
    ("device-busy", "busy", call("CUDA failure 46: CUDA-capable device(s) is/are busy or unavailable")),
    ("device-lost", "reset", directml("887A0006 Die GPU reagiert nicht")),
    ("out-of-memory", "memory", call("CUDA failure 2: out of memory")),
    ("out-of-memory", "cuBLAS", node("MatMul", call("CUBLAS failure 3: the resource allocation failed"))),
    ("out-of-memory", "Conv", f"{FRONTEND}\nand code: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
    ("out-of-memory", "4.2 MB", node("Add", "Failed to allocate memory for requested buffer of size 4194304")),
    ("out-of-memory", "No computer has", "Failed to allocate memory for requested buffer of size 9000000000000000000"),
    ("cudnn-failure", "Conv", f"{FRONTEND}\nand code: CUDNN_STATUS_EXECUTION_FAILED"),
    ("cudnn-failure", "could not start", call("CUBLAS failure 1: the library was not initialized")),
    ("cudnn-failure", "could not start", call("CUDNN failure 1001: CUDNN_STATUS_NOT_INITIALIZED")),
    ("cudnn-failure", "MatMul", node("MatMul", call("CUBLAS failure 13: the function failed to launch on the GPU"))),
    (
        "cudnn-failure",
        "Conv",
        node("Conv", "Failed to initialize CUDNN Frontend: CUDNN_FE failure 8: HEURISTIC_QUERY_FAILED"),
    ),
    (
        "illegal-memory-access",
        "outside its memory",
        call("CUDA failure 700: an illegal memory access was encountered")
        + "\nFailed to allocate memory for requested buffer of size 512",
    ),
    (
        "shape-mismatch",
        "8×17661: 4 classes at 928×928",
        "CUDA error 700\nValueError: cannot reshape array of size 141288 into shape (8400)",
    ),
    ("shape-mismatch", "7×8400: 3 classes at 640×640", "cannot reshape array of size 58800 into shape (1,84,8400)"),
    ("shape-mismatch", "{3,10} cannot become {1,10}", node("Reshape", RESHAPE + "{3,10}, requested shape:{1,10}")),
    (
        "shape-mismatch",
        "'input.1' has the wrong shape: axis 2 is 480, and the model takes 640",
        "Got invalid dimensions for input: input.1 for the following indices\n index: 2 Got: 480 Expected: 640\n",
    ),
    ("shape-mismatch", "0 dimensions", "Invalid rank for input: rate Got: 0 Expected: 1 Please fix either"),
    ("empty-tensor", "{10,0}", node("Reshape", RESHAPE + "{10,0}, requested shape:{-1,0}")),
    ("empty-tensor", "model repair", "[TRT] [E] Error Code 1: Myelin (Division by 0 detected in the shape graph.)"),
    ("model-corrupt", "my_net.onnx is not", "Load model from /home/pat/my_net.onnx failed:Protobuf parsing failed."),
    ("model-unsupported", "IR version 99", "Unsupported model IR version: 99, max supported IR version: 13"),
    (
        "model-unsupported",
        "Mish node 'act'",
        "NOT_IMPLEMENTED : Could not find an implementation for Mish(18) node with name 'act'",
    ),
    (
        "engine-incompatible",
        "build it again",
        "Serialization assertion failed.Magic tag does not match\nSegmentation fault",
    ),
    (
        "package-conflict",
        "DmlExecutionProvider",
        "Specified provider 'DmlExecutionProvider' is not in available provider names.",
    ),
    (
        "package-conflict",
        "1.22",
        "The requested API version [22] is not available, only API versions [1, 17] are supported",
    ),
    (
        "python-abi",
        "NumPy 2.3.1",
        "A module that was compiled using NumPy 1.x cannot be run in\nNumPy 2.3.1 as it may crash.",
    ),
    (
        "system-runtime",
        "GLIBC_2.28",
        "/lib64/libm.so.6: version `GLIBC_2.28' not found (required by libonnxruntime.so)",
    ),
    (
        "system-runtime",
        "1114",
        f'LoadLibrary failed with error 1114 "" when trying to load "{CAPI}onnxruntime_providers_cuda.dll"',
    ),
    ("process-crash", "SIGSEGV", "worker exited with code 139"),
    (
        "process-crash",
        "in nvoglv64.dll",
        "Faulting module name: nvoglv64.dll, version: 1.0\nException code: 0xc0000005",
    ),
    ("empty-tensor", "{3,0,4}", node("Einsum", "No way to contract the operand {3,0,4} here")),
    ("empty-tensor", "Pad node", node("Pad", "CUDA error cudaErrorInvalidConfiguration:?")),
    ("empty-tensor", "zero detections", "at OnnxRuntime.Tensors.DenseTensor: System.DivideByZeroException"),
    ("shape-mismatch", "Tile node", node("Tile", "tile.cc:9 Compute repeats == wanted was false.")),
    ("shape-mismatch", "failed one of its checks", "core/providers/cpu/math/matmul_helper.h:59 Compu"),
    ("shape-mismatch", "--expect", "pycuda._driver.LogicError: cuMemcpyDtoH failed: invalid argument"),
    ("shape-mismatch", "Expand node", node("Expand", "/src/core/provi")),
    ("model-unsupported", "Gather node", node("Gather", "is_float was false. This data type is not supported")),
    ("model-unsupported", "names no reason", directml("80004005")),
    ("model-unsupported", "refused net.onnx", "Load model from /m/net.onnx failed:something new"),
    ("model-unsupported", "build an engine", "[optimizer.cpp::computeCosts::7] Error Code 10: Internal Error"),
    ("out-of-memory", "overflowed", node("Conv", "safeint.h:17 SafeIntOnOverflow() Integer overflow")),
    ("out-of-memory", "asked for memory", "bfc_arena.cc:376 onnxruntime::BFCArena::AllocateRawInternal"),
    ("gpu-unsupported", "lacks a feature", call("CUDA failure 801: ?")),
    ("gpu-unsupported", "no code", node("Cast", "CUDA error cudaErrorSymbolNotFound:?")),
    ("driver-missing", "Task Manager", directml("887A0002")),
    ("driver-missing", "container tools", "nvidia-container-cli: ldcache error: process failed"),
    ("library-missing", "A library of ONNX Runtime", "provider_bridge_ort.cc:9 Ensure] error code: 126"),
    ("library-missing", "native library", "java.lang.UnsatisfiedLinkError at ai.onnxruntime.OnnxRuntime.load"),
    ("package-conflict", "lacks a function", "System.EntryPointNotFoundException in Microsoft.ML.OnnxRuntime.dll"),
    ("system-runtime", "static TLS", "libonnxruntime.so: cannot allocate memory in static TLS block"),
    ("system-runtime", "GLIBC_2.34", "libonnxruntime.so: undefined reference to `dlopen@GLIBC_2.34'"),
    ("system-runtime", "extension", "capi/_pybind_state.py, line 32\nImportError: DLL load failed: ???"),
    ("python-abi", "another version of NumPy", "onnx/mapping.py\nmodule 'numpy' has no attribute 'object'"),
    ("engine-incompatible", "no engine", "'NoneType' object has no attribute 'create_execution_context'"),
    ("process-crash", "died in native code", "import onnxruntime\nThe kernel appears to have died."),
]
