/* Rust's standard library, and so pydantic-core, takes its random bytes from here. */
char SystemFunction036(void *buffer, unsigned size); /* RtlGenRandom */

__declspec(dllexport) int ProcessPrng(void *buffer, unsigned long long size) { return SystemFunction036(buffer, size); }
