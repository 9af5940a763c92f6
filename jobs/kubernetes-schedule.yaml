# Submit jobs/nightly-drift.toml to a Ray cluster in the same namespace, every night.
#   kubectl create configmap nightly-drift --from-file=jobs/nightly-drift.toml    (with s3:// paths in it)
#   kubectl create secret generic ray-token --from-file=auth_token=$HOME/.ray/auth_token
#   kubectl apply -f jobs/kubernetes-schedule.yaml
# The Ray cluster's image needs rayising installed, and its pods need access to the bucket.
# This file was checked against Kubernetes' schema. It has not been run.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly-drift
spec:
  # A retry within the same UTC day has the same tick, so it resumes that day's folder.
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 7200
  jobTemplate:
    spec:
      backoffLimit: 4
      activeDeadlineSeconds: 64800
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: submit
              image: rayproject/ray:2.61.0-py311
              # Without --fail-on-reject: `ray job submit` has one status for all failures, and they are retried.
              command: [ray, job, submit, --working-dir, /job, --,
                        rayising, run, nightly-drift.toml, --cluster, auto]
              env:
                - {name: RAY_ADDRESS, value: "http://rayising-head-svc:8265"}
                - {name: RAY_AUTH_MODE, value: token}
                - name: RAY_AUTH_TOKEN
                  valueFrom:
                    secretKeyRef: {name: ray-token, key: auth_token}
              volumeMounts:
                - {name: job, mountPath: /job/nightly-drift.toml, subPath: nightly-drift.toml}
          volumes:
            - name: job
              configMap: {name: nightly-drift}
