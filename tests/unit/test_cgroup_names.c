#include "unit.h"

#include "host/cgroup_names.h"

#define ID "3f4e5d6c7b8a0123456789abcdef0123456789abcdef0123456789abcdef0123"

static const struct Case {
    const char *text, *cgroup, *unit, *container;
} cases[] = {
    {"0::/\n", "/", NULL, NULL},
    {"0::/init.scope\n", "/init.scope", "init.scope", NULL},
    {"0::/system.slice/system-getty.slice/getty@tty1.service\n", NULL, "getty@tty1.service", NULL},
    {"0::/system.slice/udev.service/workers/a.scope\n", NULL, "udev.service", NULL},
    {"0::/system.slice/mnt-a:b.mount\n", "/system.slice/mnt-a:b.mount", "mnt-a:b.mount", NULL},
    {"0::/user.slice/user-1000.slice/session-3.scope\n", NULL, "session-3.scope", NULL},
    {"0::/user.slice/user-1000.slice/user@1000.service/app.slice/sync.service\n", NULL, "sync.service", NULL},
    {"0::/user.slice/user-1000.slice/user@1000.service/init.scope\n", NULL, "user@1000.service", NULL},
    {"0::/../../system.slice/_cpu.service\n", NULL, "cpu.service", NULL},
    {"0::/batch/fake.service\n", NULL, NULL, NULL},
    {"4:memory:/system.slice\n1:name=systemd:/system.slice/a.service\n", "/system.slice/a.service", "a.service", NULL},
    {"4:memory:/jobs/7\n3:cpu,cpuacct:/x\n1:name=systemd:/\n0::/\n", "/jobs/7", NULL, NULL},
    {"4:memory:/docker/" ID "\n0::/system.slice/containerd.service\n", "/system.slice/containerd.service",
     "containerd.service", "docker:3f4e5d6c7b8a"},
    {"0::/system.slice/docker-" ID ".scope/init.scope\n", NULL, "docker-" ID ".scope", "docker:3f4e5d6c7b8a"},
    {"0::/system.slice/docker.service\n", NULL, "docker.service", NULL},
    {"0::/machine.slice/libpod-" ID ".scope/container\n", NULL, "libpod-" ID ".scope", "podman:3f4e5d6c7b8a"},
    {"0::/machine.slice/libpod-conmon-" ID ".scope\n", NULL, "libpod-conmon-" ID ".scope", NULL},
    {"0::/kubepods.slice/kubepods-pod1.slice/cri-containerd-" ID ".scope\n", NULL, "cri-containerd-" ID ".scope",
     "containerd:3f4e5d6c7b8a"},
    {"0::/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" ID "\n", NULL, "containerd.service",
     "containerd:3f4e5d6c7b8a"},
    {"0::/kubepods/burstable/pod1/crio-" ID "\n", NULL, NULL, "cri-o:3f4e5d6c7b8a"},
    {"0::/kubepods/burstable/pod1/" ID "\n", NULL, NULL, "container:3f4e5d6c7b8a"},
    {"0::/lxc.payload.web1/system.slice/nginx.service\n", NULL, NULL, "lxc:web1"},
    {"0::/lxc.monitor.web1\n", NULL, NULL, NULL},
    {"2:cpu:/lxc/101/ns\n", "/lxc/101/ns", NULL, "lxc:101"},
    {"0::/machine.slice/systemd-nspawn@deb.service/payload\n", NULL, "systemd-nspawn@deb.service", "nspawn:deb"},
    {"0::/machine.slice/machine-my\\x2dbox.scope/payload\n", NULL, "machine-my\\x2dbox.scope", "machine:my-box"},
};

static void paths_name_units_and_containers(void **state) {
    (void)state;
    FOREACH(c, cases, ELEMENTS(cases)) {
        AUTO(task_unref) Task *task = task_new();
        cgroup_parse(c->text, task);
        assert_string_equal(task->unit ?: "none", c->unit ?: "none");
        assert_string_equal(task->container ?: "none", c->container ?: "none");
        if (c->cgroup)
            assert_string_equal(task->cgroup, c->cgroup);
    }
}

static void damaged_text_gives_only_what_it_holds(void **state) {
    (void)state;
    uint64_t seed = 3;
    for (int round = 0; round < 20000; round++) {
        AUTO(free) char *text = xstrdup(cases[round % ELEMENTS(cases)].text);
        size_t length = strlen(text);
        for (int i = 0; i < 3; i++)
            text[random_below(&seed, length)] = ":/.\n-"[random_below(&seed, 6)];
        AUTO(task_unref) Task *task = task_new();
        cgroup_parse(text, task);
        assert_true(!task->cgroup || (*task->cgroup == '/' && strstr(text, task->cgroup)));
        assert_true(!task->unit || strstr(text, task->unit));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_name_units_and_containers),
        cmocka_unit_test(damaged_text_gives_only_what_it_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
