/* Preloaded into test servers. It shifts their clocks by the two offsets in the file SEQNO_TEST_CLOCK, and copies
 * each file that they sync into the folder SEQNO_TEST_SYNCED, which is then what a power cut would leave.
 * The allocator reads the clock, so those functions use system calls alone. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const volatile int64_t *offsets; /* Nanoseconds: wall, monotonic. */
static char synced[PATH_MAX / 2];

__attribute__((constructor)) static void start(void) {
    const char *clock = getenv("SEQNO_TEST_CLOCK"), *folder = getenv("SEQNO_TEST_SYNCED");
    if (folder) snprintf(synced, sizeof synced, "%s", folder);
    int file = open(clock, O_RDONLY);
    offsets = mmap(NULL, 16, PROT_READ, MAP_SHARED, file, 0);
    if (offsets == MAP_FAILED) abort();
    close(file);
}

/* Valkey loads modules with RTLD_DEEPBIND, which would take their calls past this library. */
void *dlopen(const char *path, int flags) {
    void *(*next)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
    return next(path, flags & ~RTLD_DEEPBIND);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    int status = (int)syscall(SYS_clock_gettime, clock, now);
    if (status == 0 && offsets && (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC)) {
        int64_t shifted = now->tv_sec * 1000000000LL + now->tv_nsec + offsets[clock == CLOCK_MONOTONIC];
        now->tv_sec = shifted / 1000000000;
        now->tv_nsec = shifted % 1000000000;
    }
    return status;
}

int gettimeofday(struct timeval *restrict now, void *restrict zone) {
    struct timespec precise;
    clock_gettime(CLOCK_REALTIME, &precise);
    now->tv_sec = precise.tv_sec;
    now->tv_usec = precise.tv_nsec / 1000;
    if (zone) memset(zone, 0, sizeof(struct timezone));
    return 0;
}

time_t time(time_t *now) {
    struct timespec precise;
    clock_gettime(CLOCK_REALTIME, &precise);
    if (now) *now = precise.tv_sec;
    return precise.tv_sec;
}

int fdatasync(int file) {
    if (!synced[0]) return (int)syscall(SYS_fdatasync, file);

    char link[32], path[PATH_MAX / 4] = {0}, copy[PATH_MAX], draft[PATH_MAX], bytes[65536];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) < 0) abort();
    snprintf(copy, sizeof copy, "%s%s", synced, strrchr(path, '/'));
    snprintf(draft, sizeof draft, "%s/draft-%ld", synced, syscall(SYS_gettid));

    int from = open(link, O_RDONLY), to = open(draft, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    for (ssize_t len; (len = read(from, bytes, sizeof bytes)) > 0;)
        if (write(to, bytes, (size_t)len) != len) abort();
    close(from);
    close(to);
    int status = (int)syscall(SYS_fdatasync, file);
    rename(draft, copy);
    return status;
}
