/* Preloaded, this shows a process the devices of a made-up Intel computer. tests/support/openvino.py sets it up.
 *
 * - The folders in which Linux lists devices are read from under $FAKE_SYSFS.
 * - PoCL, an OpenCL driver that computes on the CPU, is passed off as a GPU. */
#undef _FORTIFY_SOURCE /* It would define some of these functions inline. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Device folders */

static const char *const DEVICE_FOLDERS[] = {"/sys/bus/pci/devices", "/sys/class/drm", "/sys/class/accel"};

/* The path to use in place of `path`. It lasts until the thread's next call. */
static const char *redirected(const char *path) {
    static __thread char moved[PATH_MAX];
    for (size_t i = 0; path && i < sizeof DEVICE_FOLDERS / sizeof *DEVICE_FOLDERS; i++) {
        size_t length = strlen(DEVICE_FOLDERS[i]);
        if (strncmp(path, DEVICE_FOLDERS[i], length) != 0 || (path[length] != '\0' && path[length] != '/')) continue;
        const char *root = getenv("FAKE_SYSFS");
        if (root && snprintf(moved, sizeof moved, "%s%s", root, path) < PATH_MAX) return moved;
    }
    return path;
}

/* The C library's own function of that name. */
#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

DIR *opendir(const char *path) { return REAL(opendir)(redirected(path)); }
FILE *fopen(const char *path, const char *mode) { return REAL(fopen)(redirected(path), mode); }
FILE *fopen64(const char *path, const char *mode) { return REAL(fopen64)(redirected(path), mode); }
char *realpath(const char *path, char *resolved) { return REAL(realpath)(redirected(path), resolved); }

/* Programs built for a glibc before 2.33 call the second form, whose first argument is the structure's version. */
#define STAT(name, versioned_name, type, call, flags)                                                    \
    int name(const char *path, type *status) { return call(AT_FDCWD, redirected(path), status, flags); } \
    int versioned_name(int version, const char *path, type *status) {                                    \
        (void)version;                                                                                   \
        return name(path, status);                                                                       \
    }

STAT(stat, __xstat, struct stat, fstatat, 0)
STAT(stat64, __xstat64, struct stat64, fstatat64, 0)
STAT(lstat, __lxstat, struct stat, fstatat, AT_SYMLINK_NOFOLLOW)
STAT(lstat64, __lxstat64, struct stat64, fstatat64, AT_SYMLINK_NOFOLLOW)

/* A mode follows the flags only if a file may be created. */
#define OPEN_IN(folder)                                                           \
    va_list rest;                                                                 \
    va_start(rest, flags);                                                        \
    int creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;          \
    mode_t mode = creates ? va_arg(rest, mode_t) : 0;                             \
    va_end(rest);                                                                 \
    return REAL(openat)(folder, redirected(path), flags, mode)

int open(const char *path, int flags, ...) { OPEN_IN(AT_FDCWD); }
int open64(const char *path, int flags, ...) { OPEN_IN(AT_FDCWD); }
int openat(int folder, const char *path, int flags, ...) { OPEN_IN(folder); }
int openat64(int folder, const char *path, int flags, ...) { OPEN_IN(folder); }

/* OpenCL. The numbers are from CL/cl.h. */

#define CL_SUCCESS 0
#define CL_DEVICE_TYPE 0x1000
#define CL_DEVICE_EXTENSIONS 0x1030
#define CL_DEVICE_TYPE_GPU 4
#define CL_DEVICE_TYPE_ALL 0xFFFFFFFF

/* A library that was opened privately brought OpenCL's loader with it, and RTLD_NEXT does not look there. */
#define REAL_OPENCL(name) ((__typeof__(&name))dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #name))

int clGetDeviceIDs(void *platform, uint64_t type, uint32_t room, void **devices, uint32_t *count) {
    (void)type;
    return REAL_OPENCL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, room, devices, count);
}

/* Misspells each extension that has `word` in its name. */
static void hide(char *extensions, const char *word) {
    for (char *found; (found = strstr(extensions, word));) found[0] = 'x';
}

int clGetDeviceInfo(void *device, uint32_t key, size_t room, void *value, size_t *size) {
    int status = REAL_OPENCL(clGetDeviceInfo)(device, key, room, value, size);
    if (status != CL_SUCCESS || !value) return status;
    if (key == CL_DEVICE_TYPE) *(uint64_t *)value = CL_DEVICE_TYPE_GPU;
    if (key == CL_DEVICE_EXTENSIONS) {
        hide(value, "unified_shared_memory"); /* OpenVINO then uses plain buffers. */
        hide(value, "subgroup");              /* With PoCL's sub-groups, one of its MatMul kernels gives wrong numbers. */
    }
    return status;
}
