"""Hornbeam on a local Dask cluster: its speed beside Spark MLlib, its memory, and its traffic.

python benchmarks/cluster.py speed      # needs pyspark and Java
python benchmarks/cluster.py memory
python benchmarks/cluster.py traffic
"""

import argparse
import logging
import multiprocessing
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from dask.utils import format_bytes, parse_bytes
from distributed import Client
from racing import THREADS, duration, header, row
from tables import continuous

from hornbeam import DecisionTreeClassifier
from hornbeam.distributed.local import local_cluster

DEPTH, N_COLUMNS = 12, 28
NAMES = [f"x{position}" for position in range(N_COLUMNS)]


def apart(function, *arguments):
    """Call in a process of its own, whose memory is then not counted as the driver's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def write_files(folder, n_rows, n_files):
    """Past two million rows, the table repeats with fresh noise."""
    X, y = continuous(min(n_rows, 2_000_000), 2, dtype=np.float64)
    rng = np.random.default_rng(0)
    for index in range(n_files):
        rows = np.arange(index * n_rows // n_files, (index + 1) * n_rows // n_files)
        values = X[rows % len(X)] + (rng.normal(0, 0.1, (len(rows), N_COLUMNS)) if rows[-1] >= len(X) else 0)
        table = pd.DataFrame(values, columns=NAMES).assign(y=y[rows % len(X)])
        table.to_parquet(Path(folder, f"{index:05}.parquet"), index=False, use_dictionary=False)
    return sorted(map(str, Path(folder).glob("*.parquet")))


def fit(files):
    table = dd.read_parquet(files)
    return DecisionTreeClassifier(max_depth=DEPTH).fit(table[NAMES], table["y"])


def time_hornbeam(files, n_repeats):
    with local_cluster(THREADS) as cluster, Client(cluster):
        fit(files[:2])  # The kernels load.
        times = []
        for _ in range(n_repeats):
            start, model = time.perf_counter(), fit(files)
            times.append(time.perf_counter() - start)
        table = dd.read_parquet(files)
        return times, model.tree_.node_count, model.score(table, table["y"])


def time_spark(files, n_repeats):
    from pyspark.ml.classification import DecisionTreeClassifier as SparkTree
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.memory": "6g",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with SparkSession.builder.master(f"local[{THREADS}]").config(map=settings).getOrCreate() as spark:
        spark.sparkContext.setLogLevel("ERROR")

        def rows(some):
            return VectorAssembler(inputCols=NAMES, outputCol="features").transform(spark.read.parquet(*some))

        learner, times = SparkTree(labelCol="y", maxDepth=DEPTH, maxBins=32), []
        learner.fit(rows(files[:2]))  # The JVM compiles its loops.
        for _ in range(n_repeats):
            start, model = time.perf_counter(), learner.fit(rows(files))
            times.append(time.perf_counter() - start)
        hits = model.transform(rows(files)).selectExpr("avg(double(prediction = y))").first()[0]
        return times, model.numNodes, hits


def speed(folder, options):
    """Both read the same Parquet files on the clock, after a fit on two of them off it."""
    files = apart(write_files, folder, options.rows, 8)
    results = {
        f"Hornbeam, {THREADS} workers, exact": time_hornbeam(files, options.repeats),
        f"Spark MLlib, local[{THREADS}], 32 bins": apart(time_spark, files, options.repeats),
    }
    header(f"{options.rows:,} × {N_COLUMNS}, depth {DEPTH}", "Best", "All runs", "Nodes", "Training accuracy")
    for name, (times, n_nodes, accuracy) in results.items():
        row(name, duration(min(times)), ", ".join(map(duration, times)), f"{n_nodes:,}", f"{accuracy:.4f}")
    ours, theirs = (min(times) for times, _, _ in results.values())
    print(f"\nHornbeam is {theirs / ours:.1f} times as fast.")


def fit_within(files, limit):
    """The seconds, the driver's memory before and at its peak, and how many workers were lost."""
    with local_cluster(THREADS, memory_limit=limit) as cluster, Client(cluster) as client:
        fit(files[:2])  # The kernels load.
        me, finished, workers = psutil.Process(), threading.Event(), set(client.nthreads())
        sizes = [me.memory_info().rss]

        def watch():
            while not finished.wait(0.05):
                sizes.append(me.memory_info().rss)

        threading.Thread(target=watch, daemon=True).start()
        start = time.perf_counter()
        fit(files)
        finished.set()
        return time.perf_counter() - start, sizes[0], max(sizes), len(workers - set(client.nthreads()))


def memory(folder, options):
    """The driver's process also holds the scheduler."""
    limit, rows_per_file = parse_bytes(options.limit), 100_000
    n_files = -(-3 * THREADS * limit // (8 * N_COLUMNS * rows_per_file))
    files = apart(write_files, folder, n_files * rows_per_file, n_files)
    header(
        "Rows",
        "Parquet",
        f"÷ {THREADS} × {options.limit}",
        "Time",
        "Driver before",
        "At peak",
        "Workers lost",
    )
    for some in (files[: n_files // 4], files):
        size = sum(Path(file).stat().st_size for file in some)
        seconds, before, peak, n_lost = apart(fit_within, some, limit)
        sizes = format_bytes(before), format_bytes(peak)
        row(
            f"{len(some) * rows_per_file:,}",
            format_bytes(size),
            size / THREADS / limit,
            duration(seconds),
            *sizes,
            n_lost,
        )


class Meter(logging.Handler):
    """Prints a row each time that the fit logs a level."""

    def __init__(self, client):
        super().__init__()
        self.client, self.last = client, np.array([0, 0, 0])
        self.last[2] = self.sent()

    def sent(self):
        return sum(self.client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())

    def emit(self, record):
        now = np.array([record.n_rounds, record.n_bytes_asked, self.sent()])
        n_rounds, asked, sent = (now - self.last).tolist()
        row(record.getMessage(), n_rounds, format_bytes(asked), format_bytes(sent))
        self.last = now


def traffic(folder, options):
    """With no work stealing, which copies partitions as the machine's load happens to suggest."""
    dask.config.set({"distributed.scheduler.work-stealing": False})
    files, log = apart(write_files, folder, options.rows, 8), logging.getLogger("hornbeam.distributed")
    with local_cluster(THREADS, memory_limit=options.limit) as cluster, Client(cluster) as client:
        header(f"{options.rows:,} × {N_COLUMNS}", "Rounds", "Asked by the driver", "Sent by workers")
        log.setLevel(logging.DEBUG)
        log.addHandler(Meter(client))
        fit(files)


if __name__ == "__main__":
    parts = {"speed": speed, "memory": memory, "traffic": traffic}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--rows", type=int, default=2_000_000, help="for speed and traffic")
    parser.add_argument("--repeats", type=int, default=3, help="for speed")
    parser.add_argument("--limit", default="1GB", help="each worker's memory, for memory and traffic")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[options.part](folder, options)
