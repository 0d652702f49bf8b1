// Runs assets/probe.onnx through ONNX Runtime's C API, and turns its errors into exceptions, as its C++ header does.
//   app MODEL cpu|cuda [swallow]
// With `swallow`, a provider that cannot be added is passed over in silence, and the model runs on the CPU.
#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

extern "C" void **OrtGetApiBase();

// Places in the table OrtApi.
enum Slot {
    GetErrorMessage = 2, CreateEnv = 3, DisableTelemetryEvents = 6, CreateSession = 7, Run = 9,
    CreateSessionOptions = 10, CreateTensorWithData = 49, GetTensorMutableData = 51, CreateCpuMemoryInfo = 69,
    ReleaseEnv = 92, ReleaseSession = 95, ReleaseValue = 96, AppendCuda = 204, CreateCudaOptions = 205,
};
enum { ApiVersion = 11, Warnings = 2, Float32 = 1 };

static void **api;

template <typename Result, typename... Arguments> static Result invoke(Slot slot, Arguments... arguments)
{
    return reinterpret_cast<Result (*)(Arguments...)>(api[slot])(arguments...);
}

template <typename... Arguments> static void call(Slot slot, Arguments... arguments)
{
    if (void *status = invoke<void *>(slot, arguments...))
        throw std::runtime_error(invoke<const char *>(GetErrorMessage, status));
}

template <typename... Arguments> static void *get(Slot slot, Arguments... arguments)
{
    void *result = nullptr;
    call(slot, arguments..., &result);
    return result;
}

int main(int count, char **words)
{
    api = reinterpret_cast<void **(*)(uint32_t)>(OrtGetApiBase()[0])(ApiVersion);
    void *env = get(CreateEnv, Warnings, "app"), *options = get(CreateSessionOptions);
    call(DisableTelemetryEvents, env);
    auto add_provider = [&] {
        if (std::string(words[2]) == "cuda")
            call(AppendCuda, options, get(CreateCudaOptions));
    };
    if (count > 3) {
        try { add_provider(); } catch (const std::runtime_error &) {}
    } else {
        add_provider();
    }
    void *session = get(CreateSession, env, words[1], options);
    std::puts("session ready");
    std::fflush(stdout);

    std::vector<float> values(3 * 8 * 8);
    for (size_t at = 0; at < values.size(); at++)
        values[at] = float(at) / values.size();
    const int64_t shape[] = {1, 3, 8, 8};
    const char *x = "x", *y = "y";
    void *memory = get(CreateCpuMemoryInfo, 0, 0);
    void *input = get(CreateTensorWithData, memory, values.data(), values.size() * sizeof(float), shape, 4L, Float32);
    void *output = get(Run, session, nullptr, &x, &input, 1L, &y, 1L);
    std::printf("result %.4f\n", *static_cast<float *>(get(GetTensorMutableData, output)));
    invoke<void>(ReleaseValue, output);
    invoke<void>(ReleaseSession, session);
    invoke<void>(ReleaseEnv, env);
}
