#include "diagnose/chains.h"
#include "diagnose/resolvers.h"
#include "diagnose/task_groups.h"
#include "world.h"

static void expect_edge(const Graph *graph, pid_t from, EdgeKind kind, pid_t to) {
    const Edge *edge = graph_edge_to_task(graph, graph_find_task(graph, from));
    assert_true(edge && edge->kind == kind && edge->to == graph_find_task(graph, to));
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
        WORLD_TEST(any_graph_is_walked_once_and_loses_no_task),
        WORLD_TEST(a_few_tasks_stand_for_every_stack),
        cmocka_unit_test(the_worst_comes_first),
        cmocka_unit_test(every_cause_has_a_whole_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
