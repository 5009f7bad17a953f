/* Preloaded into a program, this asks the test before each write, sync, rename and removal under
 * $TEST_DISK_ROOT. It sends "KIND PATH" to the socket $TEST_DISK_SOCKET, and is answered with one
 * byte: 0 to go ahead, or the errno to fail with. See disk.py. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static const char *root;
static struct sockaddr_un test = {.sun_family = AF_UNIX};

__attribute__((constructor)) static void read_environment(void) {
    snprintf(test.sun_path, sizeof test.sun_path, "%s", getenv("TEST_DISK_SOCKET"));
    root = strdup(getenv("TEST_DISK_ROOT"));
}

/* The path of a descriptor or, given a name, of that name from the descriptor. */
static void find_path(char path[PATH_MAX], int descriptor, const char *name) {
    ssize_t length = 0;
    if (!name || name[0] != '/') {
        char link[32] = "/proc/self/cwd";
        if (descriptor != AT_FDCWD) snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
        length = readlink(link, path, PATH_MAX - 1);
        if (length < 0) length = 0;
    }
    snprintf(path + length, PATH_MAX - length, "%s%s", name && length ? "/" : "", name ? name : "");
}

/* 1 if the step goes ahead, -1 with errno set if it fails, and 0 if it is not the test's. */
static int ask(const char *kind, int descriptor, const char *name) {
    char path[PATH_MAX], question[PATH_MAX + 16];
    find_path(path, descriptor, name);
    if (!root || strncmp(path, root, strlen(root))) return 0;
    if (path[strlen(root)] != '/' && path[strlen(root)] != '\0') return 0;

    unsigned char answer = 0;
    int length = snprintf(question, sizeof question, "%s %s", kind, path);
    int line = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connect(line, (struct sockaddr *)&test, sizeof test) == 0) {
        send(line, question, length, MSG_NOSIGNAL);
        while (recv(line, &answer, 1, 0) < 0 && errno == EINTR) {}
    }
    close(line);
    if (answer) errno = answer;
    return answer ? -1 : 1;
}

/* The test keeps its own record of what is synced, so the real disk need not be waited for. */
static int sync_or(int (*real)(int), int descriptor) {
    int outcome = ask("sync", descriptor, NULL);
    return outcome ? (outcome < 0 ? -1 : 0) : real(descriptor);
}

int fsync(int descriptor) { return sync_or(REAL(fsync), descriptor); }

int fdatasync(int descriptor) { return sync_or(REAL(fdatasync), descriptor); }

ssize_t write(int descriptor, const void *bytes, size_t count) {
    return ask("write", descriptor, NULL) < 0 ? -1 : REAL(write)(descriptor, bytes, count);
}

int ftruncate64(int descriptor, off64_t size) {
    return ask("truncate", descriptor, NULL) < 0 ? -1 : REAL(ftruncate64)(descriptor, size);
}

int renameat(int from_start, const char *from, int to_start, const char *to) {
    return ask("rename", to_start, to) < 0 ? -1 : REAL(renameat)(from_start, from, to_start, to);
}

int rename(const char *from, const char *to) { return renameat(AT_FDCWD, from, AT_FDCWD, to); }

int unlinkat(int start, const char *name, int flags) {
    return ask("remove", start, name) < 0 ? -1 : REAL(unlinkat)(start, name, flags);
}

int unlink(const char *name) { return unlinkat(AT_FDCWD, name, 0); }
