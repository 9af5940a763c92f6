# A Ray cluster on AWS: a small head, and spot workers that come and go with the work. From this folder, with boto3:
#   aws cloudformation deploy --template-file cluster-roles.yaml --stack-name rayising \
#       --capabilities CAPABILITY_NAMED_IAM --parameter-overrides Bucket=BUCKET       once
#   ray get-auth-token --generate     once; `ray up` ships the token to every node
#   ray up cluster.yaml
#   ray dashboard cluster.yaml        an SSH tunnel to the Jobs API, on localhost:8265
#   ray job submit --address http://localhost:8265 --working-dir jobs -- \
#       rayising run huge-n.toml --cluster auto -o s3://BUCKET/runs/huge-n
#   ray down cluster.yaml
# docs/clusters.md says what has been checked. This file has not been launched.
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
      # Canonical's current Ubuntu 24.04, in any region. It has Python 3.12 and glibc 2.39.
      ImageId: &image resolve:ssm:/aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id
      IamInstanceProfile: {Name: rayising-head}
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}
  spot:
    min_workers: 0
    max_workers: 32
    resources: {CPU: 32}
    node_config:
      InstanceType: c7a.8xlarge
      ImageId: *image
      IamInstanceProfile: {Name: rayising-worker}
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk

file_mounts:
  ~/rayising: .
rsync_exclude: [.git, .venv, runs, "**/__pycache__"]

# Nodes are set up at different times, so everything that results depend on is pinned. Each `ray up` runs these again.
# The install is editable, so that kernels whose files have not changed stay compiled.
setup_commands:
  - >-
    python3 -c 'import ensurepip' ||
    (cloud-init status --wait; sudo apt-get update && sudo apt-get -o DPkg::Lock::Timeout=300 install -y python3-venv)
  - test -x ~/venv/bin/pip || python3 -m venv ~/venv
  - >-
    ~/venv/bin/pip install --quiet --only-binary :all: --editable ~/rayising boto3
    "ray[default]==2.61.0" numpy==2.4.6 scipy==1.17.1 numba==0.68.1 pyarrow==27.0.0 rustworkx==0.18.1
  - grep -qs venv/bin ~/.bashrc || echo 'export PATH="$HOME/venv/bin:$PATH"' >> ~/.bashrc
  # This takes minutes on a new node. To start sooner, name the features that your jobs use.
  - ~/venv/bin/rayising warm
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
