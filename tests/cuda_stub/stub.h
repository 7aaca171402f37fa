/* What the parts of the stub share. README.md in this folder says what the stub is. */
#pragma once
#define _GNU_SOURCE
#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stddef.h>

#define MIB ((size_t)1 << 20)
#define CUDA_RELEASE 13000
#define L2_BYTES (50 * MIB)

/* cards.c. A card is a piece of hardware, and a device is a card as one process numbers it. */
#define CARDS 2
struct card {
    const char *name, *uuid;
    size_t bytes;
};
extern const struct card cards[CARDS];
cudaError_t start_cuda(void);
bool has_started(void);
int device_count(void);
int card_of(int device);
int current_device(void);
bool has_context(int device);
cudaError_t open_context(int device);
cudaError_t remember(cudaError_t error); /* For cudaGetLastError. Returns the error. */

/* clock.c. All times are in seconds. */
double stub_now(void);
void spend(double seconds);
void wait_until(double moment);

/* streams.c */
cudaError_t enqueue(cudaStream_t stream, double seconds);

/* kernels.c */
cudaError_t launch(const void *kernel, cudaStream_t stream, double seconds);
cudaError_t launch_threads(const void *kernel, cudaStream_t stream, double threads);

/* ledger.c */
#define MOST_PROCESSES 64
struct holder {
    int pid;
    size_t bytes;
};
int holders_of(int card, struct holder found[MOST_PROCESSES]);
size_t bytes_in_use(int card);
void note_bytes(int card, long change);
void note_skipped(double seconds);
