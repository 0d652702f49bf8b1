"""Each fault of the simulator, and the cause that it should be given."""

AT_CREATION = {
    "driver-not-loaded": "driver-missing",
    "driver-mismatch": "driver-mismatch",
    "device-busy": "device-busy",
    "oom-create": "out-of-memory",
    "cublas-init": "cudnn-failure",
    "cudnn-init": "cudnn-failure",
    "hang-create": "hang",
}
IN_A_RUN = {
    "no-kernel-image": "gpu-unsupported",
    "illegal-address": "illegal-memory-access",
    "oom-run": "out-of-memory",
    "cublas-exec": "cudnn-failure",
    "cudnn-exec": "cudnn-failure",
    "cudnn-no-engine": "cudnn-failure",
    "abort": "process-crash",
    "segfault": "process-crash",
    "hang": "hang",
}
# Only a proof can see these.
SILENT = {"wrong-numbers": "wrong-result", "nan": "wrong-result"}
