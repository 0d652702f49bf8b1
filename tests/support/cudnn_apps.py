"""A Windows app folder whose ONNX Runtime reaches a generated cuDNN 8.5 at `Run`, loaded as the real ones load.

None of it computes. The runtime opens its CUDA provider by full path, the provider imports cuDNN's front, and the
front opens its parts by name on first use.
"""

from tests.support import targets, wine
from tests.support.binaries import write_pe

PART = "cudnn_cnn_infer64_8.dll"
_RUNTIME = r"""
#include <windows.h>
static void (*convolve)(void);
static float result = 1;
static void *nothing(void) { return 0; }
static const char *message(void *status) { return status; }
static void *run(void) { if (convolve) convolve(); return 0; }
static void *data(void *tensor, float **values) { *values = &result; return 0; }
static void *api(int version) {
    static void *table[300];
    for (int at = 0; at < 300; at++) table[at] = nothing;
    table[2] = message, table[9] = run, table[51] = data;
    return table;
}
static const char *version(void) { return "1.14.1"; }
__declspec(dllexport) void *OrtGetApiBase(void) { static void *base[] = {api, version}; return base; }
__declspec(dllexport) const char *OrtSessionOptionsAppendExecutionProvider_CUDA(void *options, int device) {
    wchar_t path[MAX_PATH];
    GetModuleFileNameW(GetModuleHandleW(L"onnxruntime.dll"), path, MAX_PATH);
    wcscpy(wcsrchr(path, '.'), L"_providers_cuda.dll");
    HMODULE provider = LoadLibraryExW(path, 0, LOAD_WITH_ALTERED_SEARCH_PATH);
    convolve = provider ? (void *)GetProcAddress(provider, "GetProvider") : 0;
    return provider ? 0 : "the provider did not load";
}
"""
_PROVIDER = """
void cudnnConvolutionForward(void), f(void);
__declspec(dllexport) void GetProvider(void) { f(); cudnnConvolutionForward(); }
"""
_FRONT = """
#include <stdio.h>
#include <windows.h>
__declspec(dllexport) void cudnnConvolutionForward(void) {
    if (!LoadLibraryA("cudnn_ops_infer64_8.dll") || !LoadLibraryA("cudnn_cnn_infer64_8.dll")) { GIVE_UP; }
}
"""
FAIL_FAST = '__asm__("int $0x29" : : "c"(7))'


def build_library(source, path, *imported):
    """With Microsoft's C runtime of today, whose abort() is a fail-fast."""
    return wine.build_program(source, path, "-shared", "-xnone", *map(str, imported), "-lucrt")


def write_cudnn_front(folder, give_up="abort()"):
    return build_library(_FRONT.replace("GIVE_UP", give_up), folder / "cudnn64_8.dll")


def write_app(folder, give_up="abort()", needs="zlibwapi.dll"):
    """`give_up` is the C with which cuDNN ends the process when a part does not load."""
    targets.write_cuda(folder, 11, windows=True)
    targets.write_cudnn(folder, (8, 5, 0), windows=True, cuda=11, cnn_imports=[needs])
    front = write_cudnn_front(folder, give_up)
    build_library(_RUNTIME, folder / "onnxruntime.dll")
    write_pe(folder / "onnxruntime_providers_shared.dll")
    blas = build_library("__declspec(dllexport) void f(void) {}", folder / "cublas64_11.dll")
    build_library(_PROVIDER, folder / "onnxruntime_providers_cuda.dll", front, blas)
    return folder
