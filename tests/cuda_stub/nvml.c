/* NVIDIA's management library. pynvml raises for a function that is missing here. */
#include "stub.h"
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static nvmlReturn_t give_handle(int card, nvmlDevice_t *handle) {
    if (card >= CARDS)
        return NVML_ERROR_NOT_FOUND;
    *handle = (nvmlDevice_t)&cards[card];
    return NVML_SUCCESS;
}

static int card_behind(nvmlDevice_t handle) { return (const struct card *)handle - cards; }

static nvmlReturn_t give_text(const char *text, char *to, unsigned room) {
    snprintf(to, room, "%s", text);
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t error) { return "an error of the CUDA stub"; }

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned room) {
    return give_text("0.0-stub", version, room);
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *version) {
    *version = CUDA_RELEASE;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *version) {
    return nvmlSystemGetCudaDriverVersion(version);
}

nvmlReturn_t nvmlDeviceGetCount(unsigned *count) {
    *count = CARDS;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *handle) {
    return give_handle(index, handle);
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *handle) {
    int card = 0;
    while (card < CARDS && strcmp(uuid, cards[card].uuid))
        card++;
    return give_handle(card, handle);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char *address, nvmlDevice_t *handle) {
    return give_handle(atoi(strchr(address, ':') + 1), handle);
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t handle, unsigned *index) {
    *index = card_behind(handle);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t handle, char *name, unsigned room) {
    return give_text(cards[card_behind(handle)].name, name, room);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t handle, char *uuid, unsigned room) {
    return give_text(cards[card_behind(handle)].uuid, uuid, room);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t handle, nvmlMemory_t *memory) {
    size_t total = cards[card_behind(handle)].bytes, used = bytes_in_use(card_behind(handle));
    *memory = (nvmlMemory_t){.total = total, .free = total - used, .used = used};
    return NVML_SUCCESS;
}

/* With STUB_CONTAINER, the ids are those of another namespace, as in many containers. */
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t handle, unsigned *count,
                                                  nvmlProcessInfo_t *processes) {
    struct holder holders[MOST_PROCESSES];
    unsigned room = *count, shift = getenv("STUB_CONTAINER") ? 1 << 22 : 0;
    *count = holders_of(card_behind(handle), holders);
    if (*count > room)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned each = 0; each < *count; each++)
        processes[each] = (nvmlProcessInfo_t){holders[each].pid + shift, holders[each].bytes};
    return NVML_SUCCESS;
}

/* The first version of that function, which torch calls only to word an out-of-memory error. */
#undef nvmlDeviceGetComputeRunningProcesses
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t handle, unsigned *count,
                                                  void *processes) {
    *count = 0;
    return NVML_SUCCESS;
}
