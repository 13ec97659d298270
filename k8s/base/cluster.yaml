# The one definition of a cluster. ../assemble copies its spec into the RayJob and the RayService.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: manyway
  labels: {part: cluster}
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token}  # the operator makes a Secret with a random token for each cluster
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 300
    resources:
      requests: {cpu: 500m, memory: 512Mi}
      limits: {cpu: 500m, memory: 512Mi}
    securityContext: &container-security
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
  headGroupSpec:
    rayStartParams: {num-cpus: "0"}  # no training and no engines here
    template:
      spec:
        restartPolicy: Never  # for autoscaler v2: the operator replaces a failed pod
        securityContext: &pod-security
          runAsNonRoot: true
          runAsUser: 1000
          runAsGroup: 1000
          fsGroup: 1000
          seccompProfile: {type: RuntimeDefault}
        volumes: &volumes
          - name: data
            persistentVolumeClaim: {claimName: manyway-data}
        containers:
          - name: ray-head
            image: manyway
            securityContext: *container-security
            resources:
              requests: {cpu: "2", memory: 8Gi}
              limits: {cpu: "2", memory: 8Gi}
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
              - {name: serve, containerPort: 8000}
            volumeMounts: &mounts
              - {name: data, mountPath: /data}
            env: &serve-tuning  # Serve's fast request path; see docs/serving.md
              - {name: RAY_SERVE_THROUGHPUT_OPTIMIZED, value: "1"}
              - {name: RAY_SERVE_ENABLE_HA_PROXY, value: "1"}
              - {name: RAY_SERVE_HAPROXY_RETRY_ON, value: "conn-failure\n no option splice-request"}
            envFrom: &secrets
              - secretRef: {name: manyway-storage, optional: true}  # credentials for s3:// or gs://
            startupProbe: &startup
              httpGet: &health {path: /api/healthz, port: 52365}
              periodSeconds: 5
              failureThreshold: 60
            livenessProbe: &liveness
              httpGet: *health
              periodSeconds: 10
              timeoutSeconds: 5
              failureThreshold: 12
            readinessProbe:
              httpGet: *health
              periodSeconds: 5
              timeoutSeconds: 5
  workerGroupSpecs:
    - groupName: workers
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext: *pod-security
          volumes: *volumes
          containers:
            # The operator adds the readiness probe, which in a RayService also asks Serve's proxy.
            - name: ray-worker
              image: manyway
              securityContext: *container-security
              resources:
                requests: {cpu: "8", memory: 16Gi}
                limits: {cpu: "8", memory: 16Gi}
              volumeMounts: *mounts
              env: *serve-tuning
              envFrom: *secrets
              startupProbe: *startup
              livenessProbe: *liveness
