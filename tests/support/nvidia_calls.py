"""Makes the calls of NVIDIA's libraries that need no GPU, and prints what they return as JSON. Standard library only.

    python nvidia_calls.py CUDA_MAJOR CUDNN_MAJOR [descriptor]

It imports onnxruntime if it can, and asks for each library by name, as ORT does. `descriptor` makes only one tensor
descriptor. Under the simulator it still reaches the real functions: `from` has the files that they are in.
"""

import contextlib
import ctypes
import json
import os
import sys
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p

WINDOWS = sys.platform == "win32"
SIZES, STRIDES = (1, 3, 8, 8), (192, 64, 8, 1)
statuses, files = {}, set()


class Library:
    """`library.name(...)` calls a function that returns a status, and records the first that is not 0."""

    def __init__(self, linux_name, windows_name):
        self.library = ctypes.CDLL(windows_name, winmode=0) if WINDOWS else ctypes.CDLL(linux_name)

    def function(self, name, result=c_int):
        address = ctypes.cast(self.library[name], c_void_p).value if WINDOWS else real_address(self.library, name)
        return address and ctypes.CFUNCTYPE(result)(address)

    def __getattr__(self, name):
        def call(*arguments):
            status = self.function(name)(*arguments)
            statuses[name] = statuses.get(name) or status

        return call


def real_address(library, name):
    """The simulator replaces dlsym(), but not the one that is asked for by its version."""
    libdl = ctypes.CDLL("libdl.so.2")
    libdl.dlvsym.restype = c_void_p
    dlsym = libdl.dlvsym(c_void_p(libdl._handle), b"dlsym", b"GLIBC_2.2.5")
    address = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_char_p)(dlsym)(library._handle, name.encode())
    place = (c_char_p * 4)()
    if address and libdl.dladdr(c_void_p(address), place):
        files.add(os.path.realpath(os.fsdecode(place[0])))
    return address


def array(kind, *values):
    return (kind * len(values))(*values)


def made(create, *arguments):
    create(*arguments, byref(handle := c_void_p()))
    return handle


def descriptor(cudnn, kind, *attributes):
    handle = made(cudnn.cudnnBackendCreateDescriptor, kind)
    for name, value_type, values in attributes:
        cudnn.cudnnBackendSetAttribute(handle, name, value_type, c_int64(len(values)), values)
    cudnn.cudnnBackendFinalize(handle)
    return handle


def integers(name, *values):
    return name, 3, array(c_int64, *values)


def tensor(cudnn, number=1, sizes=SIZES, strides=STRIDES):
    alignment, float32 = integers(900, 4), (901, 1, array(c_int, 0))
    shape = integers(902, *sizes), integers(903, *strides)
    return descriptor(cudnn, 17, alignment, float32, *shape, integers(906, number))


def graph_calls(cudnn):
    """A convolution and a ReLU as ORT describes them, up to the graph, which needs a handle."""
    x, w, y = tensor(cudnn), tensor(cudnn, 2, (3, 3, 1, 1), (3, 1, 1, 1)), tensor(cudnn, 3)
    kinds = (100, 1, array(c_int, 0)), (101, 7, array(c_int, 1)), integers(106, 2)
    steps = integers(102, 1, 1), integers(103, 1, 1), integers(104, 0, 0), integers(105, 0, 0)
    parts = zip((702, 703, 704, 705), (descriptor(cudnn, 1, *kinds, *steps), w, x, y))  # noqa: B905 - for Python 3.8
    scales = (700, 4, array(ctypes.c_float, 1)), (701, 4, array(ctypes.c_float, 0))
    forward = descriptor(cudnn, 10, *scales, *((name, 15, array(c_void_p, part)) for name, part in parts))
    descriptor(cudnn, 0, (0, 14, array(c_int, 100)), (1, 1, array(c_int, 0)))
    descriptor(cudnn, 16, integers(1000, 1), (1001, 6, array(c_void_p, 256)), (1003, 6, array(c_void_p, 256)))
    cudnn.cudnnBackendGetAttribute(x, 902, 3, c_int64(4), byref(c_int64()), array(c_int64, 0, 0, 0, 0))
    cudnn.cudnnBackendDestroyDescriptor(forward)


def older_cudnn_calls(cudnn):
    """Between them they load each part that has functions of its own, and each part compares its version."""
    for part in ("Graph", "Ops", "Cnn", "Adv", "OpsInfer", "OpsTrain", "CnnInfer", "CnnTrain", "AdvInfer", "AdvTrain"):
        if cudnn.function(f"cudnn{part}VersionCheck"):
            getattr(cudnn, f"cudnn{part}VersionCheck")()
    cudnn.cudnnGetProperty(0, byref(c_int()))
    x, w = made(cudnn.cudnnCreateTensorDescriptor), made(cudnn.cudnnCreateFilterDescriptor)
    convolution, pooling = made(cudnn.cudnnCreateConvolutionDescriptor), made(cudnn.cudnnCreatePoolingDescriptor)
    shape, ones, zeros = array(c_int, 0, 0, 0, 0), array(c_int, 1, 1), array(c_int, 0, 0)
    cudnn.cudnnSetTensorNdDescriptor(x, 0, 4, array(c_int, *SIZES), array(c_int, *STRIDES))
    cudnn.cudnnGetTensorSizeInBytes(x, byref(c_size_t()))
    cudnn.cudnnSetFilterNdDescriptor(w, 0, 0, 4, array(c_int, 5, 3, 3, 3))
    cudnn.cudnnSetConvolutionNdDescriptor(convolution, 2, zeros, ones, ones, 1, 0)
    cudnn.cudnnSetConvolutionMathType(convolution, 1)
    cudnn.cudnnSetConvolutionGroupCount(convolution, 1)
    cudnn.cudnnSetPoolingNdDescriptor(pooling, 0, 0, 2, array(c_int, 2, 2), zeros, array(c_int, 2, 2))
    cudnn.cudnnGetPoolingNdForwardOutputDim(pooling, x, 4, shape)
    cudnn.cudnnSetActivationDescriptor(made(cudnn.cudnnCreateActivationDescriptor), 1, 0, c_double(0))
    cudnn.cudnnSetReduceTensorDescriptor(made(cudnn.cudnnCreateReduceTensorDescriptor), 0, 0, 0, 0, 0)
    cudnn.cudnnSetLRNDescriptor(made(cudnn.cudnnCreateLRNDescriptor), 5, *map(c_double, (1e-4, 0.75, 2)))
    cudnn.cudnnDeriveBNTensorDescriptor(made(cudnn.cudnnCreateTensorDescriptor), x, 1)
    for kind in ("Dropout", "RNN", "RNNData"):
        getattr(cudnn, f"cudnnDestroy{kind}Descriptor")(made(getattr(cudnn, f"cudnnCreate{kind}Descriptor")))
    cudnn.cudnnGetConvolutionNdForwardOutputDim(convolution, x, w, 4, shape)
    return list(shape)


def cublas_calls(cublas, light):
    major, light_major, matmul, layout = c_int(), c_int(), c_void_p(), c_void_p()
    cublas.cublasGetProperty(0, byref(major))
    light.cublasLtGetProperty(0, byref(light_major))
    light.cublasLtMatmulDescCreate(byref(matmul), 68, 0)
    light.cublasLtMatmulDescSetAttribute(matmul, 3, byref(c_int(1)), c_size_t(4))
    light.cublasLtMatrixLayoutCreate(byref(layout), 0, c_int64(4), c_int64(4), c_int64(4))
    light.cublasLtMatmulPreferenceDestroy(made(light.cublasLtMatmulPreferenceCreate))
    light.cublasLtMatrixLayoutDestroy(layout)
    light.cublasLtMatmulDescDestroy(matmul)
    return [major.value, light_major.value]


def nvrtc_calls(nvrtc):
    """Compiling opens nvrtc-builtins by name."""
    major, program, size = c_int(), c_void_p(), c_size_t()
    source = b'extern "C" __global__ void twice(float *x) { x[threadIdx.x] *= 2; }'
    nvrtc.nvrtcVersion(byref(major), byref(c_int()))
    nvrtc.nvrtcGetNumSupportedArchs(byref(c_int()))
    nvrtc.nvrtcCreateProgram(byref(program), source, b"twice.cu", 0, POINTER(c_char_p)(), POINTER(c_char_p)())
    nvrtc.nvrtcCompileProgram(program, 1, array(c_char_p, b"--gpu-architecture=sm_75"))
    nvrtc.nvrtcGetPTXSize(program, byref(size))
    nvrtc.nvrtcGetCUBINSize(program, byref(size))
    nvrtc.nvrtcGetCUBIN(program, code := ctypes.create_string_buffer(size.value + 1))
    nvrtc.nvrtcDestroyProgram(byref(program))
    return [major.value, b"twice" in code.raw]


def main(cuda, cudnn_major, only_descriptor=None):
    with contextlib.suppress(ModuleNotFoundError):
        import onnxruntime  # noqa: F401 - its import is what makes `run` and a fix load their libraries
    cudnn = Library(f"libcudnn.so.{cudnn_major}", f"cudnn64_{cudnn_major}.dll")
    found = {"cudnn": cudnn.function("cudnnGetVersion", c_size_t)()}
    tensor(cudnn)
    if not only_descriptor:
        graph_calls(cudnn)
        found["cudnn_cuda"] = cudnn.function("cudnnGetCudartVersion", c_size_t)() // 1000
        found["convolved"] = older_cudnn_calls(cudnn)
        both = (Library(f"lib{name}.so.{cuda}", f"{name}64_{cuda}.dll") for name in ("cublas", "cublasLt"))
        found["cublas"] = cublas_calls(*both)
        names = ("libnvrtc.so.11.2", "nvrtc64_112_0.dll") if cuda == "11" else ()
        found["nvrtc"] = nvrtc_calls(Library(*names or (f"libnvrtc.so.{cuda}", f"nvrtc64_{cuda}0_0.dll")))
    print(json.dumps({**found, "statuses": statuses, "from": sorted(files)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
