/* Preloaded into test servers, to stand in for their clocks and their disk.
 *
 * SEQNO_TEST_CLOCK    a file with two offsets, by which the clocks are shifted.
 * SEQNO_TEST_SYNCED   a folder that gets a copy of each file that is synced, which is what a power cut would leave.
 *                     While it holds a file named full, failing, frozen or slow, so is the ledger's disk.
 * SEQNO_TEST_KILL_AT  the server is killed just before this write, sync or rename of the ledger, counted from 1.
 *
 * No sync reaches the device, so that a busy machine cannot make a test's healthy disk overdue.
 * The allocator reads the clock, so those functions use system calls alone. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define LEDGER "seqno.ledger"
#define DRAFT LEDGER ".draft"
/* The copy of a draft that has taken the ledger's name, until their folder is synced. */
#define RENAMED LEDGER ".renamed"
/* Marks an open file on which a sync has failed. The flag has no other effect on a regular file. */
constexpr int LOST_WRITES = O_NONBLOCK;

static const volatile int64_t *offsets; /* Nanoseconds: wall, monotonic. */
static int synced = -1;
static atomic_int steps_to_live;

[[gnu::constructor]] static void start() {
    const char *folder = getenv("SEQNO_TEST_SYNCED"), *kill_at = getenv("SEQNO_TEST_KILL_AT");
    if (folder) synced = open(folder, O_RDONLY | O_CLOEXEC);
    if (kill_at) steps_to_live = atoi(kill_at);
    int file = open(getenv("SEQNO_TEST_CLOCK"), O_RDONLY);
    offsets = mmap(nullptr, 16, PROT_READ, MAP_SHARED, file, 0);
    if (offsets == MAP_FAILED) abort();
    close(file);
}

/* Valkey loads modules with RTLD_DEEPBIND, which would take their calls past this library. */
void *dlopen(const char *path, int flags) {
    void *(*next)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
    return next(path, flags & ~RTLD_DEEPBIND);
}

static struct timespec shifted(struct timespec time, int64_t by) {
    int64_t nanos = time.tv_sec * 1000000000LL + time.tv_nsec + by;
    return (struct timespec){nanos / 1000000000, nanos % 1000000000};
}

/* Rust gives the kernel a timeout as an instant on the monotonic clock, which has to be shifted back. */
long syscall(long number, ...) {
    static long (*_Atomic next)(long, ...);
    if (!next) next = dlsym(RTLD_NEXT, "syscall");
    long args[6];
    va_list list;
    va_start(list, number);
    for (int at = 0; at < 6; at++) args[at] = va_arg(list, long);
    va_end(list);

    struct timespec deadline;
    if (number == SYS_futex && (int)args[1] == FUTEX_WAIT_BITSET_PRIVATE && args[3] && offsets) {
        deadline = shifted(*(struct timespec *)args[3], -offsets[1]);
        if (deadline.tv_sec < 0 || deadline.tv_nsec < 0) deadline = (struct timespec){};
        args[3] = (long)&deadline;
    }
    return next(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    int status = (int)syscall(SYS_clock_gettime, clock, now);
    if (status == 0 && offsets && (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC))
        *now = shifted(*now, offsets[clock == CLOCK_MONOTONIC]);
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

static bool has(const char *name) { return faccessat(synced, name, F_OK, 0) == 0; }

static int fail(int error) {
    errno = error;
    return -1;
}

struct names {
    char link[32], path[PATH_MAX];
    const char *name;
};

/* Names an open file, and tells whether it is the ledger or its draft. */
static bool identify(int file, struct names *names) {
    *names = (struct names){};
    snprintf(names->link, sizeof names->link, "/proc/self/fd/%d", file);
    if (readlink(names->link, names->path, sizeof names->path - 1) < 0) abort();
    names->name = basename(names->path);
    return strncmp(names->name, LEDGER, strlen(LEDGER)) == 0;
}

static void ledger_step() {
    if (steps_to_live > 0 && --steps_to_live == 0) kill(getpid(), SIGKILL);
    while (has("frozen")) usleep(2000);
}

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
    struct names names;
    if (synced >= 0 && identify(file, &names)) {
        ledger_step();
        if (has("full")) return fail(ENOSPC);
    }
    return syscall(SYS_pwrite64, file, bytes, count, offset);
}

static void keep_copy(int from, const char *name) {
    char partial[32], bytes[65536];
    snprintf(partial, sizeof partial, "partial-%ld", syscall(SYS_gettid));
    int to = openat(synced, partial, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    for (ssize_t len, at = 0; (len = pread(from, bytes, sizeof bytes, at)) > 0; at += len)
        if (write(to, bytes, (size_t)len) != len) abort();
    close(to);
    /* An exchange, unlike a rename over a file, does not make ext4 write to the device. */
    if (renameat2(synced, partial, synced, name, RENAME_EXCHANGE) == 0) unlinkat(synced, partial, 0);
    else renameat(synced, partial, synced, name);
}

int fdatasync(int file) {
    struct names names;
    usleep(100);
    if (synced < 0) return 0;
    if (!identify(file, &names)) {
        /* The AOF is open for writing only. The ledger is not opened again: closing it would give up its lock. */
        int from = open(names.link, O_RDONLY);
        keep_copy(from, names.name);
        return close(from);
    }

    ledger_step();
    if (has("slow")) usleep(10000);
    if (has("failing")) {
        fcntl(file, F_SETFL, LOST_WRITES);
        return fail(EIO);
    }
    /* Linux reports a lost write once, and calls the syncs that follow good. */
    if (fcntl(file, F_GETFL) & LOST_WRITES) return 0;
    keep_copy(file, strcmp(names.name, LEDGER) == 0 && has(RENAMED) ? RENAMED : names.name);
    return 0;
}

int rename(const char *from, const char *to) {
    bool is_draft = synced >= 0 && strcmp(basename(from), DRAFT) == 0;
    if (is_draft) ledger_step();
    if (renameat(AT_FDCWD, from, AT_FDCWD, to) < 0) return -1;
    if (is_draft) renameat(synced, DRAFT, synced, RENAMED);
    return 0;
}

int fsync(int file) {
    struct stat status;
    if (fstat(file, &status) < 0) return -1;
    if (S_ISDIR(status.st_mode) && has(RENAMED)) {
        ledger_step();
        renameat(synced, RENAMED, synced, LEDGER);
    }
    return 0;
}
