// Runs assets/probe.onnx through ONNX Runtime's C API, as Microsoft's C# package does.
//   App MODEL cpu|cuda [swallow]
// With `swallow`, a provider that cannot be added is passed over in silence, and the model runs on the CPU.
using System;
using System.Linq;
using System.Runtime.InteropServices;

static unsafe class App
{
    // Places in the table OrtApi.
    const int GetErrorMessage = 2, CreateEnv = 3, DisableTelemetryEvents = 6, CreateSession = 7, Run = 9;
    const int CreateSessionOptions = 10, CreateTensorWithData = 49, GetTensorMutableData = 51, CreateCpuMemoryInfo = 69;
    const int Warnings = 2, Float32 = 1;

    [DllImport("onnxruntime")] static extern nint* OrtGetApiBase();
    [DllImport("onnxruntime")] static extern nint OrtSessionOptionsAppendExecutionProvider_CUDA(nint options, int device);

    static nint* api;

    static void Check(nint status)
    {
        if (status != 0)
            throw new InvalidOperationException(
                Marshal.PtrToStringUTF8(((delegate* unmanaged<nint, nint>)api[GetErrorMessage])(status)));
    }

    // The caller clears the stack on x86-64, so a function ignores the arguments that it does not take.
    static void Call(int slot, params nint[] given)
    {
        var a = given.Concat(new nint[8]).ToArray();
        var function = (delegate* unmanaged<nint, nint, nint, nint, nint, nint, nint, nint, nint>)api[slot];
        Check(function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]));
    }

    static nint Get(int slot, params nint[] given)
    {
        nint result = 0;
        Call(slot, [.. given, (nint)(&result)]);
        return result;
    }

    static nint Text(string text) => Marshal.StringToCoTaskMemUTF8(text);

    static void Main(string[] words)
    {
        api = ((delegate* unmanaged<uint, nint*>)OrtGetApiBase()[0])(2);
        nint env = Get(CreateEnv, Warnings, Text("App")), options = Get(CreateSessionOptions);
        Call(DisableTelemetryEvents, env);
        try
        {
            if (words[1] == "cuda") Check(OrtSessionOptionsAppendExecutionProvider_CUDA(options, 0));
        }
        catch (Exception) when (words.Contains("swallow")) { }
        nint path = OperatingSystem.IsWindows() ? Marshal.StringToHGlobalUni(words[0]) : Text(words[0]);
        nint session = Get(CreateSession, env, path, options);
        Console.WriteLine("session ready");

        const int Count = 3 * 8 * 8;
        float* values = stackalloc float[Count];
        long* shape = stackalloc long[] { 1, 3, 8, 8 };
        for (int at = 0; at < Count; at++) values[at] = at / (float)Count;
        nint memory = Get(CreateCpuMemoryInfo, 0, 0), x = Text("x"), y = Text("y");
        nint input = Get(CreateTensorWithData, memory, (nint)values, Count * sizeof(float), (nint)shape, 4, Float32);
        nint output = Get(Run, session, 0, (nint)(&x), (nint)(&input), 1, (nint)(&y), 1);
        Console.WriteLine($"result {*(float*)Get(GetTensorMutableData, output):F4}");
    }
}
