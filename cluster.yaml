# A Ray cluster on AWS: a small head, and spot workers that come and go with the work. From this folder:
#   ray get-auth-token --generate     once; `ray up` ships the token to every node
#   ray up cluster.yaml
#   ray dashboard cluster.yaml        an SSH tunnel to the Jobs API, on localhost:8265
#   ray job submit --address http://localhost:8265 --working-dir jobs -- \
#       rayising run huge-n.toml --cluster auto -o s3://BUCKET/runs/huge-n
#   ray down cluster.yaml
# This file is checked against Ray's schema. It has not been launched.
cluster_name: rayising
auth_mode: token
max_workers: 32
upscaling_speed: 2.0
idle_timeout_minutes: 5

# Ray's own security group admits SSH from outside, and all else only from the cluster's nodes.
provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  # The head runs the driver and no actors. It is on demand: if it is lost, the job must be submitted again.
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m7i.xlarge
      ImageId: latest_dlami
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}
  spot:
    min_workers: 0
    max_workers: 32
    resources: {CPU: 32}
    node_config:
      InstanceType: c7a.8xlarge
      ImageId: latest_dlami
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk
      # Workers read stored samples and write spools themselves. Ray gives only the head a role for S3:
      # IamInstanceProfile: {Name: YOUR_PROFILE}

file_mounts:
  ~/rayising: .
rsync_exclude: [.git, .venv, runs, "**/__pycache__"]

# Nodes are set up at different times, so everything that results depend on is pinned.
setup_commands:
  - python3 -m pip install --user uv==0.13.8
  - test -d ~/venv || python3 -m uv venv --python 3.11.7 ~/venv
  - >-
    python3 -m uv pip install --python ~/venv ~/rayising boto3
    "ray[default]==2.61.0" numpy==2.4.6 scipy==1.17.1 numba==0.68.1 pyarrow==27.0.0 rustworkx==0.18.1
  - grep -q venv/bin ~/.bashrc || echo 'export PATH="$HOME/venv/bin:$PATH"' >> ~/.bashrc
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
