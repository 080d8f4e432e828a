"""Makes a run of one file use the graph, as a run of several does."""

ON_RAY = "from foveate.runs.plan import Plan; Plan.needs_graph = True\n"
