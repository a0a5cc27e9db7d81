#include "diagnose/chains.h"
#include "diagnose/resolvers.h"
#include "diagnose/task_groups.h"
#include "world.h"

static void expect_edge(const Graph *graph, pid_t from, EdgeKind kind, pid_t to) {
    assert_int_equal(graph_follow(graph, graph_find_task(graph, from), kind), graph_find_task(graph, to));
    assert_int_not_equal(graph_find_task(graph, to), NO_VERTEX);
}

static void each_edge_has_its_kind(void **state) {
    World *world = *state;
    add_task(world, 1, 'D', "msleep some_driver rtnl_newlink rtnetlink_rcv_msg");
    add_task(world, 2, 'D', "rtnetlink_rcv_msg netlink_rcv_skb");
    on_mount(add_task(world, 3, 'D', NFS_STACK), "nas1:/export", "/mnt/a");
    on_mount(add_task(world, 4, 'D', DIRECTORY_LOCK_STACK), "nas1:/export", "/mnt/b");
    string_replace(&on_mount(add_task(world, 5, 'D', "jbd2_journal_commit_transaction"), "/dev/sda1", NULL)->comm,
                   "jbd2/sda1-8");
    on_mount(add_task(world, 6, 'D', "jbd2_log_wait_commit ext4_sync_file"), "/dev/sda1", NULL);
    add_task(world, 7, 'S', "do_nanosleep");
    add_task(world, 8, 'D', VFORK_STACK)->blocked_by = (TaskEdge){7, EDGE_VFORK, CERTAINTY_MEASURED};

    AUTO(graph_done) Graph stated = graph_as_stated(&world->tasks);
    assert_int_equal(stated.edge_count, 1);
    AUTO(graph_done) Graph graph = graph_of_tasks(&world->tasks);
    expect_edge(&graph, 2, EDGE_MUTEX, 1);
    expect_edge(&graph, 4, EDGE_RWSEM, 3);
    expect_edge(&graph, 6, EDGE_JOURNAL, 5);
    expect_edge(&graph, 8, EDGE_VFORK, 7);
}

static void a_chain_runs_from_a_task_down_to_a_device(void **state) {
    World *world = *state;
    on_mount(add_task(world, 1, 'D', DISK_STACK), "/dev/sda1", NULL)->resource.device = xstrdup("sda1");
    behind(add_task(world, 2, 'D', DIRECTORY_LOCK_STACK), 1);
    AUTO(graph_done) Graph graph = graph_of_tasks(&world->tasks);
    AUTO(chains_done) Chains chains = chains_walk(&graph, NO_VERTEX);

    AUTO(buffer_done) Buffer path = {0};
    for (size_t at = graph_find_task(&graph, 2); at != NO_VERTEX; at = chains.links[at].next) {
        const Vertex *vertex = &graph.vertices[at];
        buffer_printf(&path, "%s %s; ", node_kind_name(vertex->kind), vertex->task ? vertex->task->comm : vertex->name);
    }
    assert_string_equal(path.data, "task task2; task task1; filesystem /mnt; device sda1; ");
}

static void add_device(Readings *readings, const char *name, bool suspended, const char *lower) {
    Reading *reading = readings_add(readings, READING_DEVICE, name);
    measurements_set(&reading->values, MEASURE_SUSPENDED, suspended);
    if (lower)
        reading_add_dependency(reading, &(Dependency){.name = (char *)lower, .certainty = CERTAINTY_MEASURED});
}

static void the_root_is_the_deepest_at_fault_and_not_the_deepest(void **state) {
    (void)state;
    const Resource resource = {.mount = "/srv", .source = "/dev/mapper/top", .device = "dm-2"};
    const char *const stack[] = {"dm-2", "dm-1", "dm-0", "sda", NULL};
    AUTO(readings_done) Readings readings = {0};
    for (size_t i = 0; stack[i]; i++) {
        AUTO(graph_done) Graph graph = graph_below(NULL, &resource, &readings);
        assert_int_equal(graph.wanted_count, 1);
        assert_string_equal(graph.wanted->subject, stack[i]);
        add_device(&readings, stack[i], i < 2, stack[i + 1]);
    }
    AUTO(graph_done) Graph graph = graph_below(NULL, &resource, &readings);
    AUTO(node_done) Node root = graph_find_root(&graph);
    assert_int_equal(graph.wanted_count, 0);
    assert_string_equal(root.name, "dm-1");
    assert_true(root.kind == NODE_DEVICE && root.state == NODE_SUSPENDED && root.certainty == CERTAINTY_MEASURED);
}

static void devices_that_name_each_other_end_the_search(void **state) {
    (void)state;
    AUTO(readings_done) Readings readings = {0};
    add_device(&readings, "dm-0", false, "dm-1");
    add_device(&readings, "dm-1", false, "dm-0");
    AUTO(graph_done) Graph graph = graph_below(NULL, &(Resource){.mount = "/srv", .device = "dm-0"}, &readings);
    AUTO(chains_done) Chains chains = chains_walk(&graph, NO_VERTEX);
    AUTO(node_done) Node root = graph_find_root(&graph);
    assert_int_equal(graph.count, 3);
    assert_int_equal((chains.links[1].cycle != CYCLE_NONE) + (chains.links[2].cycle != CYCLE_NONE), 1);
    assert_false(node_is_known(&root));
}

static void any_graph_is_walked_once_and_loses_no_task(void **state) {
    World *world = *state;
    uint64_t seed = 7;
    for (pid_t tid = 1; tid <= 40; tid++)
        add_task(world, tid, 'D', DIRECTORY_LOCK_STACK);
    for (int round = 0; round < 2000; round++) {
        Task *task = behind(world->tasks.items[random_below(&seed, 40)], (pid_t)random_below(&seed, 45));
        task->state = "DDS"[random_below(&seed, 3)];
        task->waited_us = random_below(&seed, 5);

        AUTO(graph_done) Graph graph = graph_as_stated(&world->tasks);
        AUTO(chains_done) Chains chains = chains_walk(&graph, NO_VERTEX);
        bool placed[40] = {0};
        FOREACH(at, chains.order, graph.count) {
            const ChainLink *link = &chains.links[*at];
            assert_false(TAKE_VALUE(placed[*at], true));
            assert_true(link->next == NO_VERTEX || (placed[link->next] && link->next != *at));
            assert_int_equal(link->cycle != CYCLE_NONE, link->next == NO_VERTEX && graph_edge_to_task(&graph, *at));
            assert_int_equal(chains.links[link->last_task].next, NO_VERTEX);
        }
        AUTO(task_groups_done) TaskGroups groups = groups_by_chain(&world->tasks, NULL);
        AUTO(task_list_done) TaskList all = task_groups_flatten(&groups);
        assert_int_equal(all.count, 40);
    }
}

static void a_few_tasks_stand_for_every_stack(void **state) {
    World *world = *state;
    for (pid_t tid = 1; tid <= 100; tid++)
        add_task(world, tid, 'D', tid == 99 ? PAGE_STACK : tid > 90 ? DISK_STACK : NFS_STACK);
    AUTO(task_groups_done) TaskGroups groups = groups_by_stack(&world->tasks, false);
    assert_int_equal(task_groups_thin(&groups, 3, 5), 0);
    AUTO(task_list_done) TaskList picked = task_groups_flatten(&groups);
    const pid_t expected[] = {1, 91, 99, 2, 92};
    assert_int_equal(picked.count, ELEMENTS(expected));
    for (size_t i = 0; i < picked.count; i++)
        assert_int_equal(picked.items[i]->tid, expected[i]);
    assert_int_equal(task_groups_thin(&groups, 1, 0), 10);
    assert_true(groups.count == 1 && groups.items->count == 90 && groups.items->tasks.count == 1);
}

static void the_worst_comes_first(void **state) {
    (void)state;
    const Incident order[] = {
        {.kind = INCIDENT_STUCK, .start = 9, .blocked_tasks = 5},
        {.kind = INCIDENT_STUCK, .start = 1, .blocked_tasks = 2, .peak_tasks = 90},
        {.kind = INCIDENT_STUCK, .start = 1, .end = HOUR, .peak_tasks = 2},
        {.kind = INCIDENT_STUCK, .start = 1, .end = SEC, .peak_tasks = 50},
        {.kind = INCIDENT_STUCK, .cause = CAUSE_CGROUP_FROZEN, .blocked_tasks = 900},
        {.kind = INCIDENT_SLOW, .blocked_tasks = 800},
    };
    for (size_t a = 0; a < ELEMENTS(order); a++)
        for (size_t b = a + 1; b < ELEMENTS(order); b++)
            assert_true(incident_compare_worst(&order[a], &order[b]) < 0 &&
                        incident_compare_worst(&order[b], &order[a]) > 0);
}

static void every_cause_has_a_whole_row(void **state) {
    (void)state;
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
        const CauseInfo *info = cause_info(cause);
        assert_true(info->name && info->headline && info->waits_for && info->next);
        assert_int_equal(info->layer == LAYER_UNKNOWN, cause == CAUSE_UNKNOWN);
        assert_true(edge_is_between_tasks(info->edge) && info->traits % CAUSE_BIT(MAX_CAUSES) == 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(each_edge_has_its_kind),
        WORLD_TEST(a_chain_runs_from_a_task_down_to_a_device),
        cmocka_unit_test(the_root_is_the_deepest_at_fault_and_not_the_deepest),
        cmocka_unit_test(devices_that_name_each_other_end_the_search),
        WORLD_TEST(any_graph_is_walked_once_and_loses_no_task),
        WORLD_TEST(a_few_tasks_stand_for_every_stack),
        cmocka_unit_test(the_worst_comes_first),
        cmocka_unit_test(every_cause_has_a_whole_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
