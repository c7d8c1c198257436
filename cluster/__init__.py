"""Spreading work over processes, or over machines with Ray."""

import os

LOCAL = "local"  # in place of an address: a private Ray on this machine

# Ray reads these when it is imported.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
# Despite its name it holds on Linux too. A node that we start then takes the loopback address, and
# nothing aims a socket at a public DNS server to learn its own. Joining a cluster is not affected.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
# Checkpoints answer for a lost node, so Ray Train need not start a process to watch for one.
os.environ.setdefault("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")
