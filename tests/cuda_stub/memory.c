/* A card's memory is address space on the host. No kernel writes to it, so it costs no RAM. */
#include "stub.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define ALLOCATION_COST 2e-3
#define PCIE_BANDWIDTH 25e9
#define BYTES_PER_THREAD 32 /* So that a copy on the card takes as long as a kernel that copies. */

static struct block {
    char *start;
    size_t bytes;
    enum cudaMemoryType type;
    int device;
    struct block *next;
} *blocks;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *allocate(size_t bytes, enum cudaMemoryType type) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (start == MAP_FAILED)
        abort();
    struct block *block = malloc(sizeof *block);
    pthread_mutex_lock(&lock);
    *block = (struct block){start, bytes, type, current_device(), blocks};
    blocks = block;
    pthread_mutex_unlock(&lock);
    return start;
}

/* The link that leads to the block with this address, or the link at the list's end. */
static struct block **find(const char *address) {
    struct block **link = &blocks;
    while (*link && (address < (*link)->start || address >= (*link)->start + (*link)->bytes))
        link = &(*link)->next;
    return link;
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total) {
    cudaError_t error = open_context(current_device());
    *total = cards[card_of(current_device())].bytes;
    *free_bytes = *total - bytes_in_use(card_of(current_device()));
    return error;
}

cudaError_t cudaMalloc(void **start, size_t bytes) {
    size_t free_bytes, total;
    cudaError_t error = cudaMemGetInfo(&free_bytes, &total);
    if (error || bytes > free_bytes)
        return remember(error ? error : cudaErrorMemoryAllocation);
    spend(ALLOCATION_COST);
    *start = allocate(bytes, cudaMemoryTypeDevice);
    note_bytes(card_of(current_device()), bytes);
    return cudaSuccess;
}

cudaError_t cudaHostAlloc(void **start, size_t bytes, unsigned flags) {
    *start = allocate(bytes, cudaMemoryTypeHost);
    return open_context(current_device());
}

/* Like the real one, it waits for the device. */
cudaError_t cudaFree(void *start) {
    pthread_mutex_lock(&lock);
    struct block **link = find(start), *block = *link;
    if (block) {
        *link = block->next;
        munmap(block->start, block->bytes);
        if (block->type == cudaMemoryTypeDevice)
            note_bytes(card_of(block->device), -(long)block->bytes);
        free(block);
    }
    pthread_mutex_unlock(&lock);
    return cudaDeviceSynchronize();
}

cudaError_t cudaFreeHost(void *start) { return cudaFree(start); }

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *place) {
    pthread_mutex_lock(&lock);
    struct block *block = *find(place);
    *attributes = (struct cudaPointerAttributes){
        .type = block ? block->type : cudaMemoryTypeUnregistered,
        .device = block ? block->device : 0,
    };
    pthread_mutex_unlock(&lock);
    return cudaSuccess;
}

/* Only copies to and from the host really copy. */
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    if (kind == cudaMemcpyDeviceToDevice)
        return launch_threads(cudaMemcpyAsync, stream, bytes / BYTES_PER_THREAD);
    memmove(to, from, bytes);
    return enqueue(stream, bytes / PCIE_BANDWIDTH);
}

cudaError_t cudaMemsetAsync(void *start, int value, size_t bytes, cudaStream_t stream) {
    return launch_threads(cudaMemsetAsync, stream, bytes / 2 / BYTES_PER_THREAD);
}
