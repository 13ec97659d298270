"""Train on two Ray nodes, each in its own network namespace, while one is killed, returns and is drained.

    sudo python benchmarks/training_nodes.py MULTI30K_FOLDER

It needs iproute2. The namespaces are joined by one cable, and have no route to anything else.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from manyway.bundle.manifest import Manifest
from manyway.cluster.embedded import end_processes, private_environment, private_home
from manyway.train.checkpoint import Checkpoints

ADDRESSES = {f"manyway-{os.getpid()}-{number}": f"192.0.2.{number}" for number in (1, 2)}
HEAD, SECOND = ADDRESSES
CLUSTER = f"{ADDRESSES[HEAD]}:6379"
RAY = Path(sys.executable).with_name("ray")
DRAIN = "--reason=DRAIN_NODE_REASON_PREEMPTION --reason-message=spot --deadline-remaining-seconds=20"
STARTED = time.monotonic()


def ip(*arguments):
    return subprocess.run(["ip", *arguments], check=True, capture_output=True, text=True).stdout


def processes(node):
    found = []
    for pid in ip("netns", "pids", node).split():
        with suppress(psutil.NoSuchProcess):
            found.append(psutil.Process(int(pid)))
    return found


def workers(node):
    with suppress(psutil.Error):
        return sum("TrainWorker" in " ".join(each.cmdline()) for each in processes(node))


def ray_id(node):
    raylet = next(each for each in processes(node) if each.name() == "raylet")
    return next(word.partition("=")[2] for word in raylet.cmdline() if word.startswith("--node_id="))


@contextmanager
def network():
    with ExitStack() as stack:
        for node in ADDRESSES:
            ip("netns", "add", node)
            stack.callback(ip, "netns", "delete", node)
            stack.callback(lambda node=node: end_processes(processes(node)))
        ip("-n", HEAD, "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", SECOND)
        for node, address in ADDRESSES.items():
            ip("-n", node, "address", "add", f"{address}/24", "dev", "cable")
            for link in "lo", "cable":
                ip("-n", node, "link", "set", link, "up")
        yield


class Trial:
    def __init__(self, work, environment):
        self.run, self._log, self._environment = work / "run", (work / "log").open("w"), environment
        self.driver = None

    def start(self, node, *command):
        command = ["ip", "netns", "exec", node, *map(str, command)]
        return subprocess.Popen(command, env=self._environment, stdout=self._log, stderr=self._log)

    def start_ray(self, node, *options):
        options += "--num-cpus=1", f"--node-ip-address={ADDRESSES[node]}", "--disable-usage-stats"
        if self.start(node, RAY, "start", *options, "--object-store-memory=200000000").wait():
            sys.exit(f"Ray did not start; see {self._log.name}")

    def saved(self):
        return max(Checkpoints(str(self.run)).steps(), default=0)

    def saved_between_validations(self):
        position = Checkpoints(str(self.run)).latest().position
        return position.step not in position.scores

    def step(self):
        with suppress(OSError, IndexError, ValueError):
            return json.loads((self.run / "metrics.jsonl").read_text().splitlines()[-1])["step"]
        return 0

    def await_(self, what, condition):
        deadline = time.monotonic() + 300
        while not condition():
            if self.driver.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"it never happened that {what}; see {self._log.name}")
            time.sleep(0.5)
        print(f"{time.monotonic() - STARTED:4.0f} s  step {self.step():4}  {what}", flush=True)

    def await_steps(self, what, second):
        """Until 20 more steps are logged with so many workers on the second node."""
        self.await_(f"the second node has {second} workers", lambda: workers(SECOND) == second)
        first = self.step()
        self.await_(what, lambda: self.step() >= first + 20 and workers(SECOND) == second)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, help="holds train.* and dev.*")
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks/nodes"))
    options = parser.parse_args()
    work, corpus = options.work.absolute(), options.corpus.absolute()
    shutil.rmtree(work / "run", ignore_errors=True)
    work.mkdir(parents=True, exist_ok=True)
    keys = [
        *(f"run_dir={work}/run", f"data_dir={work}/data", f"data.train={corpus}/dev"),
        *("vocabulary.size=1000", "model.preset=tiny", "train.workers=2", "train.min_workers=1"),
        *(f"train.minutes={options.minutes}", "train.validations=12", "train.validation_sentences=24"),
    ]
    with private_home() as home, tempfile.TemporaryDirectory(prefix="ray") as folder, network():
        own = {"HOME": home, "RAY_TMPDIR": folder, "GLOO_SOCKET_IFNAME": "cable", "RAY_ADDRESS": CLUSTER}
        trial = Trial(
            work, os.environ | private_environment() | own | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"}
        )
        trial.start_ray(HEAD, "--head", "--no-monitor")
        trial.start_ray(SECOND, f"--address={CLUSTER}")
        trial.driver = trial.start(HEAD, sys.executable, "-m", "manyway", "train", *keys)
        trial.await_steps("both nodes train", 1)
        trial.await_("there is a checkpoint", trial.saved)
        end_processes(processes(SECOND))
        trial.await_steps("after the kill, one node trains", 0)
        trial.start_ray(SECOND, f"--address={CLUSTER}")
        trial.await_steps("both nodes train again", 1)
        trial.start(
            SECOND, RAY, "drain-node", f"--address={CLUSTER}", f"--node-id={ray_id(SECOND)}", *DRAIN.split()
        )
        trial.await_("the drain brings a checkpoint", trial.saved_between_validations)
        end_processes(processes(SECOND))
        trial.await_steps("after the drain, one node trains", 0)
        trial.await_("the run has ended", lambda: trial.driver.poll() is not None)
        if trial.driver.returncode:
            sys.exit(f"the run failed; see {work / 'log'}")
    print(f"The bundle has {Manifest.read(str(trial.run / 'model')).origin['steps']} steps.")


if __name__ == "__main__":
    main()
