/* Preloaded into a server, to add a millisecond to each sync, as a network disk does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Valkey's RTLD_DEEPBIND would bind a module straight to the C library's syncs. */
void *dlopen(const char *path, int flags) {
    void *(*real)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
    return real(path, flags & ~RTLD_DEEPBIND);
}

static int slowly(long call, int file) {
    usleep(1000);
    return (int)syscall(call, file);
}

int fsync(int file) { return slowly(SYS_fsync, file); }
int fdatasync(int file) { return slowly(SYS_fdatasync, file); }
