# foveate on machines of your own. Fill in the addresses and the login, then, in the root of the clone:
#   ray up deploy/on-premises.yaml
# Each machine needs ssh, rsync, and Python 3.11 to 3.14 (the same release on all) with its venv module.
cluster_name: foveate
auth_mode: token

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]

auth:
  ssh_user: ubuntu
  ssh_private_key: ~/.ssh/foveate # The head gets a copy, to start the workers: make a key for this cluster alone.

file_mounts:
  ~/foveate: .
rsync_exclude: ["**/.git", "**/.git/**"]
rsync_filter: [.gitignore]

setup_commands:
  - bash ~/foveate/deploy/install.sh

head_start_ray_commands:
  - ray stop
  # Ray's newer autoscaler counts the head as a worker here, and never starts the last one.
  - RAY_enable_autoscaler_v2=0 ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats

worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
