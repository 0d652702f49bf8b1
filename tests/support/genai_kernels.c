/* The kernels that onnxruntime-genai 0.18 launches to read one token with the model of genai.py, done by the CPU.
   Every other launch goes on to the simulator. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

#define ARGUMENT(type, index) (*(type *)arguments[index])

static void store(void **arguments) { memcpy(ARGUMENT(void *, 1), arguments[0], ARGUMENT(int, 2)); }
static void zero(void **arguments) { memset(ARGUMENT(void *, 0), 0, ARGUMENT(size_t, 1)); }
static void copy(void **arguments) { memcpy(ARGUMENT(void *, 1), ARGUMENT(void *, 0), ARGUMENT(size_t, 2)); }
static void append(void **arguments) { ARGUMENT(int32_t *, 1)[ARGUMENT(int, 3)] = *ARGUMENT(int32_t *, 0); }

/* One row of a table whose elements have four bytes. */
static void gather(void **arguments)
{
    size_t size = 4 * ARGUMENT(int, 8);
    memcpy(ARGUMENT(void *, 7), ARGUMENT(char *, 6) + size * *ARGUMENT(int32_t *, 4), size);
}

static struct { const char *name; void (*run)(void **); const void *handle; } kernels[] = {
    {"16StoreBytesKernelILi64E", store}, {"15ZeroBytesKernel", zero}, {"15CopyBytesKernel", copy},
    {"27AppendNextTokensToSequences", append}, {"13_GatherKernelIiE", gather}, {NULL},
};

void __cudaRegisterFunction(const void *fatbin, const void *handle, char *device_function, const char *name)
{
    for (int i = 0; kernels[i].name; i++)
        if (strstr(name, kernels[i].name))
            kernels[i].handle = handle;
    ((__typeof__(&__cudaRegisterFunction))dlsym(RTLD_NEXT, __func__))(fatbin, handle, device_function, name);
}

struct dim3 { unsigned x, y, z; };

int __cudaLaunchKernel(const void *handle, struct dim3 grid, struct dim3 block, void **arguments)
{
    for (int i = 0; kernels[i].name; i++)
        if (kernels[i].handle == handle)
            return kernels[i].run(arguments), 0;
    return ((__typeof__(&__cudaLaunchKernel))dlsym(RTLD_NEXT, __func__))(handle, grid, block, arguments);
}
