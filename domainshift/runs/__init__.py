"""Turns recipes into records: training, the result store, the runner and its executors."""

from domainshift.runs.cluster import Cluster
from domainshift.runs.holdout import held_out_rows
from domainshift.runs.job import Executor
from domainshift.runs.local import IN_PROCESS, Local
from domainshift.runs.record import Record
from domainshift.runs.run import Benchmark, Run
from domainshift.runs.runner import run_all
from domainshift.runs.store import Store

__all__ = [
    "IN_PROCESS",
    "Benchmark",
    "Cluster",
    "Executor",
    "Local",
    "Record",
    "Run",
    "Store",
    "held_out_rows",
    "run_all",
]
