# Run jobs/nightly-drift.toml every night, each time as a KubeRay RayJob with a Ray cluster of its own.
#   kubectl create configmap nightly-drift --from-file=jobs/nightly-drift.toml    (with s3:// paths in it)
#   kubectl apply -f jobs/kubernetes-schedule.yaml
# It needs KubeRay 1.6 or later, and two images: YOUR_RAYISING_IMAGE, built from jobs/Dockerfile, and
# YOUR_KUBECTL_IMAGE, any with sh and kubectl. Ray's pods need access to the bucket.
# docs/clusters.md says what has been checked. This file has not been run.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly-drift
spec:
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  startingDeadlineSeconds: 7200
  concurrencyPolicy: Replace
  jobTemplate:
    spec:
      backoffLimit: 4
      activeDeadlineSeconds: 1800
      template:
        spec:
          serviceAccountName: nightly-drift
          restartPolicy: Never
          containers:
            - name: launch
              image: YOUR_KUBECTL_IMAGE
              # Deleting an earlier tick's RayJob deletes its cluster, so two ticks never work at once.
              # Launching a tick again changes nothing.
              command:
                - sh
                - -ec
                - |
                  tick=$(date -u +%Y-%m-%d)
                  kubectl delete rayjobs --selector "schedule=nightly-drift,tick!=$tick" --cascade=foreground --wait
                  sed "s/TICK/$tick/g" /template/rayjob.yaml | kubectl apply --filename -
              volumeMounts:
                - {name: template, mountPath: /template}
          volumes:
            - name: template
              configMap: {name: nightly-drift-rayjob}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: nightly-drift-rayjob
data:
  rayjob.yaml: |
    apiVersion: ray.io/v1
    kind: RayJob
    metadata:
      name: nightly-drift-TICK
      labels: {schedule: nightly-drift, tick: "TICK"}
    spec:
      # A retry has the same tick, so it resumes that folder. Without --fail-on-reject, as any failure is retried.
      entrypoint: rayising run /job/nightly-drift.toml --cluster auto --tick TICK
      backoffLimit: 3
      # At the deadline the RayJob fails and its cluster is deleted, which ends the work.
      activeDeadlineSeconds: 18000
      shutdownAfterJobFinishes: true
      rayClusterSpec:
        rayVersion: "2.61.0"
        authOptions: {mode: token}
        enableInTreeAutoscaling: true
        headGroupSpec:
          rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
          template:
            spec:
              containers:
                - name: head
                  image: YOUR_RAYISING_IMAGE
                  resources:
                    limits: {cpu: "2", memory: 8Gi}
                  volumeMounts:
                    - {name: job, mountPath: /job}
              volumes:
                - name: job
                  configMap: {name: nightly-drift}
        workerGroupSpecs:
          - groupName: workers
            replicas: 1
            minReplicas: 1
            maxReplicas: 8
            rayStartParams: {}
            template:
              spec:
                containers:
                  - name: worker
                    image: YOUR_RAYISING_IMAGE
                    resources:
                      limits: {cpu: "8", memory: 16Gi}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nightly-drift
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nightly-drift
rules:
  - apiGroups: [ray.io]
    resources: [rayjobs]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nightly-drift
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nightly-drift}
subjects:
  - {kind: ServiceAccount, name: nightly-drift}
