/* NVIDIA's driver and runtime, with the card's memory in the host's and kernels that do nothing.
   It is as strict as they are about captures, pinned memory and the bounds of a copy. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID = 1, NO_MEMORY = 2, MALLOC_IN_CAPTURE = 900, CAPTURE_SPOILT = 901 };
#define COUNT(counter, amount) __atomic_add_fetch(&counter, amount, __ATOMIC_SEQ_CST)

#ifdef DRIVER
long limit = 1L << 40, used, peak, pinned, streams, uploaded, captures, replays;

static int nothing(void) { return 0; }
int cuGetProcAddress_v2(const char* name, void** function, int version, long flags, int* status) {
    Dl_info self;
    dladdr(&limit, &self);
    *function = dlsym(dlopen(self.dli_fname, RTLD_NOW), name) ?: nothing;
    return 0;
}
int cuDriverGetVersion(int* version) { return *version = 13000, 0; }
int cuDeviceGetCount(int* count) { return *count = 2, 0; }
int cuDeviceGet(int* device, int index) { return *device = index, 0; }
int cuDeviceGetName(char* name, int length, int device) {
    return strcpy(name, device ? "Other RTX" : "Stub RTX"), 0;
}
int cuDeviceGetAttribute(int* value, int key, int device) { return *value = key == 75 ? 8 : 6, 0; }
int cuDevicePrimaryCtxRetain(long* context, int device) { return *context = device + 1, 0; }
int cuStreamCreate(long* stream) { return *stream = COUNT(streams, 1), 0; }
int cuStreamDestroy(void) { return COUNT(streams, -1), 0; }
int cuMemAlloc(void** address, long length) {
    if (used + length > limit) return NO_MEMORY;
    *address = memset(aligned_alloc(256, length), 0, length);
    if (COUNT(used, malloc_usable_size(*address)) > peak) peak = used;
    return 0;
}
int cuMemFree(void* address) { return COUNT(used, -malloc_usable_size(address)), free(address), 0; }
int cuMemHostRegister(long address) { return address % 4096 ? INVALID : (COUNT(pinned, 1), 0); }
int cuMemHostUnregister(void) { return COUNT(pinned, -1), 0; }
int cuMemcpyHtoDAsync(void* device, void* host, size_t length) {
    if (length > malloc_usable_size(device)) return INVALID;
    return COUNT(uploaded, length), memcpy(device, host, length), 0;
}
int cuMemcpyDtoHAsync(void* host, void* device, size_t length) {
    return length > malloc_usable_size(device) ? INVALID : (memcpy(host, device, length), 0);
}
#endif

#ifdef RUNTIME
extern long captures, replays;
int cuMemAlloc(void**, long), cuMemFree(void*);
static __thread int capturing, spoilt, device;

const char* cudaGetErrorString(int error) {
    return error == NO_MEMORY           ? "out of memory"
           : error == MALLOC_IN_CAPTURE ? "operation not permitted when stream is capturing"
                                        : "operation failed due to a previous error during capture";
}
const char* cudaGetErrorName(int error) { return "cudaError"; }
int cudaGetDeviceCount(int* count) { return *count = 2, 0; }
int cudaGetDevice(int* index) { return *index = device, 0; }
int cudaSetDevice(int index) { return device = index, 0; }
int cudaDriverGetVersion(int* version) { return *version = 13000, 0; }
int cudaRuntimeGetVersion(int* version) { return *version = 13000, 0; }
int cudaDeviceGetAttribute(int* value) { return *value = 1024, 0; }
int cudaGetDeviceProperties(int* words) { /* by their places in CUDA 13's cudaDeviceProp */
    memset(words, 0, 4 * 97);
    for (int word = 80; word < 87; word++) words[word] = word < 84 ? 1024 : 65535;
    return words[74] = 49152, words[77] = 32, words[90] = 8, words[91] = 6, words[96] = 64, 0;
}
int cudaMemGetInfo(long* spare, long* total) { return *spare = *total = 1L << 33, 0; }
int cudaMalloc(void** address, long length) {
    return capturing ? (spoilt = 1, MALLOC_IN_CAPTURE) : cuMemAlloc(address, length);
}
int cudaFree(void* address) { return cuMemFree(address); }
int cudaMallocHost(void** address, long length) { return *address = calloc(length, 1), 0; }
int cudaFreeHost(void* address) { return free(address), 0; }
int cudaMemcpy(void* to, void* from, long length) { return memmove(to, from, length), 0; }
int cudaMemcpyAsync(void* to, void* from, long length) { return memmove(to, from, length), 0; }
int cudaStreamCreateWithFlags(long* stream) { return *stream = 1 << 12, 0; }
int cudaStreamIsCapturing(void* stream, int* status) { return *status = capturing, 0; }
int cudaStreamBeginCapture(void) { return capturing = 1, spoilt = 0, 0; }
int cudaStreamEndCapture(void* stream, long* graph) {
    return capturing = 0, *graph = 1, spoilt ? CAPTURE_SPOILT : 0;
}
int cudaGraphInstantiate(long* graph) { return *graph = COUNT(captures, 1), 0; }
int cudaGraphLaunch(void) { return COUNT(replays, 1), 0; }
#endif

#ifdef CUDNN
int cudnnCreate(long* handle) { return *handle = 1, 0; }
#endif
