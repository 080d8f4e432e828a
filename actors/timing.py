"""Every rate and timeout of the graph, in seconds. It imports nothing, so any process may read it."""

# What is sent, and how often, in a live run.
TICK_S = 0.05
"""reader → saliency → arbiter: a group ticks at most this often. So does the scheduler hold a round of bids."""
QUIET_POLL_S = 0.1
"""While all its cameras are quiet, a reader checks on them this often, and sends nothing."""
QUIET_TICK_S = 0.25
"""reader → arbiter: while all are quiet, a group that has looks to make ticks at most this often."""
BURST_S = 0.5
"""reader → arbiter: the frames of quiet cameras, which have no pixels, go together this often."""
BID_GAP_S = 0.012
"""arbiter → scheduler: a group bids at most once in this time for each group that is bidding. So the scheduler gets a
bounded number of messages, however many groups there are."""
COLLECT_GAP_S = 0.008
"""arbiter → driver: likewise, the results of each group are collected at most once in this time for each group."""
HEARTBEAT_S = 1.0
"""arbiter and scheduler → driver: each answers this often, even if it has nothing to tell."""
DETECTOR_QUEUE_S = 0.1
"""scheduler → detector: each detector is given about this much work at a time."""
SWITCH_S = 0.05
"""Within a reader: each thread that waits for Python's lock wakes this often. At Python's 5 ms, a hundred of them
take much of a core. Its threads let go of the lock with every packet anyway."""
NODE_POLL_S = 0.5
"""driver → each node of a cluster: a ping."""

# How long one part of a live run waits for another, before it goes on without it.
GRANTS_WAIT_S = 1.0
"""A group for the scheduler. It then bids no more until that has answered."""
FIRST_CROPS_WAIT_S, OTHER_CROPS_WAIT_S = 2.0, 0.25
"""A detector for the first crops of its calls, and then for those of the other groups that share them."""

# When the driver takes something to have hung, and restarts it. A run of files has no such limits.
PATIENCE_S = 5.0
"""An actor over one call."""
DETECTOR_PATIENCE_S = 20.0
"""A detector, as a batch may be slow."""
NODE_PATIENCE_S = 5.0
"""A node is lost. Ray takes a minute to give up on one whose cable is pulled."""
START_S = 30.0
"""An actor that starts again. The next try gets twice as long, in case it is building an engine."""
FIRST_START_S = 3600.0
"""A detector on a node that joins: the model must arrive, and its engine be built."""
RETRY_S = 1.0
"""An actor that fails as it starts is tried again after this long."""

# Starting and stopping.
JOIN_S = 5.0
"""A cluster's address must answer within this time."""
INVENTORY_S = 120.0
"""Each node must have reported its version, files and device."""
POLL_S = 0.1
"""Whatever waits checks this often whether the user has stopped the run."""
CLOSING_S = 2.0
"""After a stop, the actors have this long for their last results."""
DRIVER_CLOSING_S = 3.0
"""After a stop, the driver may be silent for this long."""
EXIT_S = 1.5
"""The wait for a process to end."""
PRUNE_LOGS_S = 60.0
"""This often, the logs of long-dead actors are deleted."""
