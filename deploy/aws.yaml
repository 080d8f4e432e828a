# foveate on AWS: a small head, and workers with one L4 GPU each. They cost money until `ray down`.
# Fill in the region and the image, then, in the root of the clone, with boto3 installed:
#   ray up deploy/aws.yaml
cluster_name: foveate
auth_mode: token
max_workers: 2

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0} # It conducts and writes the results, and reads no camera.
    node_config: &machine
      InstanceType: m7i.xlarge
      # An Ubuntu 24.04 image with a driver for CUDA 13, such as AWS's Deep Learning Base GPU AMI.
      ImageId: ami-FILL-IN
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}}
  gpu:
    # foveate asks the autoscaler for nothing: it uses the nodes that are there.
    min_workers: 2
    max_workers: 2
    resources: {}
    node_config:
      <<: *machine
      InstanceType: g6.4xlarge

file_mounts:
  ~/foveate: .
rsync_exclude: ["**/.git", "**/.git/**"]
rsync_filter: [.gitignore]

setup_commands:
  - sudo apt-get update -q && sudo apt-get -o DPkg::Lock::Timeout=600 install -qy python3-venv
  - bash ~/foveate/deploy/install.sh
head_setup_commands:
  - pip install --quiet boto3

head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats

worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
