#include "helper/spawner.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/host_view.h"
#include "base/newer_calls.h"
#include "base/text.h"
#include "helper/message.h"

#define CHANNEL_FD 3
#define EXIT_WAIT_MS 300

struct Spawner {
    pid_t pid;
    int fd;
    bool lock_memory;
    uint64_t last_id;
};

typedef struct SpawnRequest {
    uint64_t id;
    ChildMain main; /* NULL to kill */
    bool keep_stderr;
    char name[16];
} SpawnRequest;

typedef struct Children {
    struct Offspring {
        uint64_t id;
        pid_t pid;
    } * items;
    size_t count;
} Children;

/* Leaves `fd` as CHANNEL_FD, and no descriptor above it. */
static void keep_only(int fd) {
    if (dup2(fd, CHANNEL_FD) < 0 || fcntl(CHANNEL_FD, F_SETFD, FD_CLOEXEC) < 0)
        _exit(EXIT_FAILURE);
    close_from(CHANNEL_FD + 1);
}

static void run_child(const SpawnRequest *order, int fd, pid_t parent, bool lock_memory) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    prctl(PR_SET_NAME, order->name);
    keep_only(fd);
    if (!order->keep_stderr)
        dup2(STDIN_FILENO, STDERR_FILENO);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (lock_memory)
        mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT);
    order->main(CHANNEL_FD);
    _exit(EXIT_SUCCESS);
}

static void reap(Children *children) {
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        FOREACH(child, children->items, children->count)
            if (child->pid == pid) {
                *child = children->items[--children->count];
                break;
            }
}

static void handle_request(const Message *message, Children *children, bool lock_memory) {
    SpawnRequest order;
    if (!cursor_copy(&CURSOR(message->bytes.data, message->bytes.length), &order, sizeof(order)))
        return;
    if (!order.main) {
        /* Only an unreaped child is listed, so its id cannot have been reused. */
        FOREACH(child, children->items, children->count)
            if (child->id == order.id)
                kill(child->pid, SIGKILL);
        return;
    }

    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        run_child(&order, message->fds[0], parent, lock_memory);
    if (pid > 0)
        *ARRAY_PUSH(children->items, children->count) = (struct Offspring){order.id, pid};
}

static void await_exit(struct pollfd *exits, int timeout_ms) {
    struct signalfd_siginfo info;
    if (poll(exits, 1, timeout_ms) > 0 && read(exits->fd, &info, sizeof(info)) < 0)
        _exit(EXIT_FAILURE);
}

/* An ended pipe serves as /dev/null, which a rescue system's chroot may lack. */
static bool leave_standard_streams(void) {
    int ends[2];
    return pipe(ends) == 0 && close(ends[1]) == 0 && dup2(ends[0], STDIN_FILENO) >= 0 &&
           dup2(ends[0], STDOUT_FILENO) >= 0;
}

static void run_spawner(int fd, bool lock_memory) {
    static const int ignored[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    FOREACH(number, ignored, ELEMENTS(ignored))
        signal(*number, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_NAME, "kstacks-spawn");

    /* A helper that is stuck for good must not hold a pipe or a mount of the caller. */
    keep_only(fd);
    if (!leave_standard_streams() || chdir(host_view_root()) < 0)
        _exit(EXIT_FAILURE);
    if (lock_memory)
        mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT);

    sigset_t exits;
    sigemptyset(&exits);
    sigaddset(&exits, SIGCHLD);
    sigprocmask(SIG_BLOCK, &exits, NULL);
    struct pollfd watched[] = {{CHANNEL_FD, POLLIN, 0}, {signalfd(-1, &exits, SFD_NONBLOCK), POLLIN, 0}};

    Children children = {0};
    Message message = {0};
    for (;;) {
        if (poll(watched, ELEMENTS(watched), -1) < 0)
            continue;
        if (watched[1].revents) {
            await_exit(&watched[1], 0);
            reap(&children);
        }
        if (!watched[0].revents)
            continue;
        /* With no descriptor to spare, a request arrives without its socket. That fails like a fork. */
        int r = message_receive(CHANNEL_FD, &message, 0);
        if (r <= 0 && r != -EMSGSIZE)
            break;
        if (r > 0)
            handle_request(&message, &children, lock_memory);
        message_clear(&message);
    }

    /* Reap what dies promptly, so that no zombie is left and its CPU time is accounted to kstacks. */
    FOREACH(child, children.items, children.count)
        kill(child->pid, SIGKILL);
    for (int tries = 0; tries < 10 && children.count > 0; tries++) {
        await_exit(&watched[1], EXIT_WAIT_MS / 20);
        reap(&children);
    }
    _exit(EXIT_SUCCESS);
}

static int start_process(Spawner *spawner) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;
    AUTO(close) int ours = pair[0], theirs = pair[1];
    fflush(NULL);
    pid_t pid = fork();
    if (pid < 0)
        return -errno;
    if (pid == 0) {
        close(ours);
        run_spawner(theirs, spawner->lock_memory);
    }

    close_cleanup(&spawner->fd);
    spawner->pid = pid;
    spawner->fd = TAKE_FD(ours);
    return 0;
}

int spawner_new(bool lock_memory, Spawner **ret) {
    /* Memory holds command lines before they are masked. The limit covers a kernel that dumps such processes anyway. */
    prctl(PR_SET_DUMPABLE, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});

    AUTO(free) Spawner *spawner = NEW(Spawner);
    *spawner = (Spawner){.fd = -1, .lock_memory = lock_memory};
    int r = start_process(spawner);
    if (r < 0)
        return r;
    *ret = TAKE_PTR(spawner);
    return 0;
}

int spawner_revive(Spawner *spawner) {
    pid_t old = spawner->pid;
    int r = start_process(spawner);
    if (r == 0)
        waitpid(old, NULL, WNOHANG);
    return r;
}

void spawner_free(Spawner *spawner) {
    shutdown(spawner->fd, SHUT_WR);
    if (poll(&(struct pollfd){spawner->fd, POLLIN, 0}, 1, EXIT_WAIT_MS) <= 0)
        kill(spawner->pid, SIGKILL);
    else
        for (int tries = 0; tries < 100 && waitpid(spawner->pid, NULL, WNOHANG) == 0; tries++)
            usleep(100);
    close(spawner->fd);
    free(spawner);
}

int spawner_spawn(Spawner *spawner, const char *name, ChildMain main, bool keep_stderr, Child *ret) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;
    AUTO(close) int ours = pair[0], theirs = pair[1];
    if (fcntl(ours, F_SETFL, O_NONBLOCK) < 0)
        return -errno;

    SpawnRequest order = {.id = ++spawner->last_id, .main = main, .keep_stderr = keep_stderr};
    snprintf(order.name, sizeof(order.name), "kstacks-%s", name);
    int r = message_send(spawner->fd, &order, sizeof(order), &theirs, 1, MSG_DONTWAIT);
    if (r < 0)
        return r;
    *ret = (Child){.fd = TAKE_FD(ours), .id = order.id};
    return 0;
}

void spawner_kill(Spawner *spawner, uint64_t id) {
    message_send(spawner->fd, &(SpawnRequest){.id = id}, sizeof(SpawnRequest), NULL, 0, MSG_DONTWAIT);
}

pid_t spawner_pid(const Spawner *spawner) {
    return spawner->pid;
}

int spawner_fd(const Spawner *spawner) {
    return spawner->fd;
}
