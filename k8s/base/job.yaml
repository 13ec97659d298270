apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: manyway-train
  labels: {part: job}
spec:
  entrypoint: python /app/jobs/train.py run_dir=/data/runs/main data.train=/data/corpora/train train.workers=2
  backoffLimit: 2  # each new attempt resumes from the last checkpoint
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  submitterPodTemplate:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: submitter
          image: manyway
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "1", memory: 1Gi}
