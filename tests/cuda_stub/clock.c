/* The virtual clock. Nothing really waits: the clock jumps ahead instead. */
#include "stub.h"
#include <stdlib.h>
#include <time.h>

#define WAIT_COST 8e-6

static _Atomic long skipped_nanoseconds;

static double host_time(void) {
    static int counts = -1;
    struct timespec now;
    if (counts < 0)
        counts = getenv("STUB_HOST_TIME") != NULL;
    if (!counts)
        return 0;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

double stub_now(void) { return host_time() + skipped_nanoseconds * 1e-9; }

void spend(double seconds) {
    skipped_nanoseconds += (long)(seconds * 1e9 + 0.5);
    note_skipped(seconds);
}

void wait_until(double moment) {
    double left = moment - stub_now();
    spend((left > 0 ? left : 0) + WAIT_COST);
}
