/* Lets the kernel symbolize one address, with the format that /proc/PID/stack uses. It is run on demand, never
 * attached. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

static const char format[] = "%pB";

__u64 address;
char text[512];

SEC("raw_tp")
int symbolize(void *context) {
    __u64 arguments[] = {address};
    return bpf_snprintf(text, sizeof(text), format, arguments, sizeof(arguments)) < 0;
}
