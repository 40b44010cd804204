"""A Ray cluster on loopback: a head without CPUs, and two workers with two CPUs each.

It prints its address. Each line of its input is the ID of a node to kill, and the end stops it.
"""

import os
import sys

ENVIRONMENT = {
    # Else Ray takes 127.0.0.1 to mean the address from which a public DNS server is reached.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # So that a dead node is noticed soon.
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "500",
}


def main():
    os.environ.update(ENVIRONMENT)
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # Even with no dashboard and no usage statistics, this server asks the clouds' metadata
    # addresses where it is, and reports to Ray's makers that statistics are off.
    assert Node.start_api_server
    Node.start_api_server = lambda *args, **kwargs: None
    options = {"node_ip_address": "127.0.0.1", "resources": {"TPU": 0}}  # A TPU has metadata too.
    cluster = Cluster()
    try:
        cluster.add_node(num_cpus=0, include_dashboard=False, no_monitor=True, **options)
        workers = [cluster.add_node(num_cpus=2, **options) for _ in range(2)]
        print(cluster.address, flush=True)
        for line in sys.stdin:
            [node] = [x for x in workers if x.node_id == line.strip()]
            cluster.remove_node(node, allow_graceful=False)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main()
