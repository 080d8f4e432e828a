#!/bin/bash
# Installs this copy of foveate in ~/foveate-env, and sets up the shells that Ray starts in. `ray up` runs it on each node.
set -euo pipefail

extras=cluster
if command -v nvidia-smi > /dev/null; then extras=cluster,gpu; fi
test -d ~/foveate-env || python3 -m venv ~/foveate-env
~/foveate-env/bin/python -m pip install --quiet "$(dirname "$(realpath "$0")")/..[$extras]"

cat > ~/foveate-env/shell.sh <<'END'
export PATH="$HOME/foveate-env/bin:$PATH"
# With its usage reports off, Ray still posts one that says so, unless it has nowhere to send it.
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=
# Ray keeps a socket open for each pair of processes that talk.
ulimit -Sn "$(ulimit -Hn)"
END
grep -qs foveate-env/shell.sh ~/.bashrc || echo '. ~/foveate-env/shell.sh' >> ~/.bashrc
