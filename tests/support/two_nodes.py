"""Runs a Ray cluster of two one-CPU nodes until its standard input closes."""

import os
import sys

from ray.cluster_utils import Cluster

NODE = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 200 * 2**20}
HEAD = {
    "include_dashboard": False,
    "include_log_monitor": False,
    "no_monitor": True,
    "_system_config": {"health_check_period_ms": 1000, "enable_worker_prestart": False},
}

cluster = Cluster()
try:
    cluster.add_node(**NODE, **HEAD)
    os.environ["EXPENDABLE_NODE"] = "1"
    cluster.add_node(**NODE)
    print(cluster.address, flush=True)
    sys.stdin.read()
finally:
    cluster.shutdown()
