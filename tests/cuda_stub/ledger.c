/* What all processes know of each other: who holds how much memory on which card.
 *
 * It is the file that STUB_LEDGER names. A process locks its own row, and the kernel lifts that
 * lock when the process ends, however it ends. So a row with no lock holds nothing.
 */
#include "stub.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct ledger {
    /* Totals over all processes so far, which time_visit.py reads. */
    _Atomic long processes, skipped_nanoseconds;
    _Atomic size_t bytes[MOST_PROCESSES][CARDS];
} *ledger;
static int file, own_row = -1;

/* Each test has a ledger of its own, so in pytest's process the path changes. */
static void open_ledger(void) {
    static char opened[4096];
    const char *path = getenv("STUB_LEDGER");
    if (path && !strcmp(path, opened))
        return;
    file = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file < 0 || ftruncate(file, sizeof *ledger)) {
        perror("The CUDA stub cannot open STUB_LEDGER");
        abort();
    }
    ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    snprintf(opened, sizeof opened, "%s", path);
}

static struct flock lock_of(int row) {
    return (struct flock){.l_type = F_WRLCK, .l_start = row, .l_len = 1};
}

static void take_row(void) {
    open_ledger();
    for (int row = 0; row < MOST_PROCESSES; row++) {
        struct flock lock = lock_of(row);
        if (fcntl(file, F_SETLK, &lock) == 0) {
            own_row = row;
            for (int card = 0; card < CARDS; card++)
                ledger->bytes[row][card] = 0;
            ledger->processes++;
            return;
        }
    }
    fputs("The CUDA stub has too many processes.\n", stderr);
    abort();
}

/* Zero if the row is free. */
static int owner_of(int row) {
    struct flock lock = lock_of(row);
    if (row == own_row)
        return getpid();
    fcntl(file, F_GETLK, &lock);
    return lock.l_type == F_UNLCK ? 0 : lock.l_pid;
}

int holders_of(int card, struct holder found[MOST_PROCESSES]) {
    int count = 0;
    open_ledger();
    for (int row = 0; row < MOST_PROCESSES; row++) {
        size_t bytes = ledger->bytes[row][card];
        int pid = bytes ? owner_of(row) : 0;
        if (pid)
            found[count++] = (struct holder){pid, bytes};
    }
    return count;
}

size_t bytes_in_use(int card) {
    struct holder holders[MOST_PROCESSES];
    size_t total = 0;
    for (int count = holders_of(card, holders); count--;)
        total += holders[count].bytes;
    return total;
}

void note_bytes(int card, long change) {
    if (own_row < 0)
        take_row();
    ledger->bytes[own_row][card] += change;
}

void note_skipped(double seconds) {
    if (ledger)
        ledger->skipped_nanoseconds += (long)(seconds * 1e9);
}
