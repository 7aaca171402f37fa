/* The two cards, which of them a process sees, and its contexts on them. */
#include "stub.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CONTEXT_BYTES (520 * MIB)

/* In the order of the PCI bus, which is NVML's. CUDA puts the large one first. */
const struct card cards[CARDS] = {
    {"Small Stub (not a GPU)", "GPU-11111111-1111-1111-1111-111111111111", 40960 * MIB},
    {"Large Stub (not a GPU)", "GPU-22222222-2222-2222-2222-222222222222", 81920 * MIB},
};

static int started_in, visible[CARDS], visible_count;
static bool contexts[CARDS];
static _Thread_local int device_in_use;
static _Thread_local cudaError_t last_error;

static int card_at(int position) {
    const char *order = getenv("CUDA_DEVICE_ORDER");
    return order && !strcmp(order, "PCI_BUS_ID") ? position : CARDS - 1 - position;
}

/* By its position, or by the start of its UUID. -1 if there is none. */
static int card_named(const char *name) {
    for (int each = 0; each < CARDS; each++) {
        if (name[0] == '0' + each && !name[1])
            return card_at(each);
        if (!strncmp(name, cards[each].uuid, strlen(name)))
            return each;
    }
    return -1;
}

static void find_visible_cards(void) {
    const char *listed = getenv("CUDA_VISIBLE_DEVICES");
    char *names = strdup(listed ? listed : "0,1"), *rest = names, *name;
    while (visible_count < CARDS && (name = strtok_r(rest, ", ", &rest)) && card_named(name) >= 0)
        visible[visible_count++] = card_named(name);
    free(names);
}

static void *sleep_for_ever(void *unused) {
    for (;;)
        pause();
    return NULL;
}

/* As with the real driver, this leaves a thread running, and a later fork cannot use CUDA. */
cudaError_t start_cuda(void) {
    pthread_t thread;
    if (!started_in) {
        started_in = getpid();
        find_visible_cards();
        if (visible_count)
            pthread_create(&thread, NULL, sleep_for_ever, NULL);
    }
    if (!visible_count)
        return cudaErrorNoDevice;
    return started_in == getpid() ? cudaSuccess : cudaErrorInitializationError;
}

bool has_started(void) { return started_in && start_cuda() == cudaSuccess; }
int device_count(void) { return start_cuda() ? 0 : visible_count; }
int card_of(int device) { return visible[device]; }
int current_device(void) { return device_in_use; }
bool has_context(int device) { return contexts[device]; }

static cudaError_t check_device(int device) {
    cudaError_t error = start_cuda();
    if (!error && (device < 0 || device >= visible_count))
        error = cudaErrorInvalidDevice;
    return remember(error);
}

cudaError_t open_context(int device) {
    cudaError_t error = check_device(device);
    if (!error && !contexts[device]) {
        contexts[device] = true;
        note_bytes(card_of(device), CONTEXT_BYTES);
    }
    return error;
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = device_count();
    return remember(start_cuda());
}

cudaError_t cudaGetDevice(int *device) {
    *device = device_in_use;
    return remember(start_cuda());
}

cudaError_t cudaSetDevice(int device) {
    cudaError_t error = open_context(device);
    if (!error)
        device_in_use = device;
    return error;
}

/* Those of an H100, so that libraries choose the kernels that they would there. */
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    cudaError_t error = check_device(device);
    if (error)
        return error;
    const struct card *card = &cards[card_of(device)];
    *properties = (struct cudaDeviceProp){
        .totalGlobalMem = card->bytes,
        .l2CacheSize = L2_BYTES,
        .major = 9,
        .multiProcessorCount = 132,
        .warpSize = 32,
        .maxThreadsPerBlock = 1024,
        .maxThreadsPerMultiProcessor = 2048,
        .maxBlocksPerMultiProcessor = 32,
        .maxThreadsDim = {1024, 1024, 64},
        .maxGridSize = {2147483647, 65535, 65535},
        .regsPerBlock = 65536,
        .regsPerMultiprocessor = 65536,
        .sharedMemPerBlock = 49152,
        .sharedMemPerBlockOptin = 232448,
        .sharedMemPerMultiprocessor = 233472,
    };
    strcpy(properties->name, card->name);
    memset(&properties->uuid, 0x11 * (card_of(device) + 1), sizeof properties->uuid);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    struct cudaDeviceProp all;
    cudaError_t error = cudaGetDeviceProperties(&all, device);
    switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: *value = all.major; break;
    case cudaDevAttrMultiProcessorCount: *value = all.multiProcessorCount; break;
    case cudaDevAttrWarpSize: *value = all.warpSize; break;
    case cudaDevAttrMaxThreadsPerBlock: *value = all.maxThreadsPerBlock; break;
    case cudaDevAttrMaxGridDimX: *value = all.maxGridSize[0]; break;
    case cudaDevAttrMaxRegistersPerBlock: *value = all.regsPerBlock; break;
    case cudaDevAttrMaxSharedMemoryPerBlock: *value = all.sharedMemPerBlock; break;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: *value = all.sharedMemPerBlockOptin; break;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor:
        *value = all.sharedMemPerMultiprocessor;
        break;
    default: *value = 0;
    }
    return error;
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer) {
    *can = false;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int room, int device) {
    snprintf(text, room, "0000:0%d:00.0", card_of(device));
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version) {
    *version = CUDA_RELEASE;
    return cudaSuccess;
}

cudaError_t remember(cudaError_t error) { return error ? last_error = error : error; }
cudaError_t cudaPeekAtLastError(void) { return last_error; }

cudaError_t cudaGetLastError(void) {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}
