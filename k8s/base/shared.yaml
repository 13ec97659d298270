apiVersion: v1
kind: Namespace
metadata:
  name: manyway
  labels:
    part: shared
    pod-security.kubernetes.io/enforce: restricted
---
# Corpora, runs and models, at /data in every Ray pod.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: manyway-data
  labels: {part: shared}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 200Gi}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: manyway
  labels: {part: shared}
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:  # Ray's pods reach one another on any port
        - podSelector: {}
    - from:  # the operator asks the dashboard, and Serve's health check
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kuberay-system}
      ports: [{port: 8265}, {port: 8000}]
    - from:  # clients, ingress controllers and Prometheus
        - namespaceSelector:
            matchLabels: {manyway-client: "true"}
      ports: [{port: 8000}]
