# Each overlay fills in serveConfigV2 from a file of serve_configs/.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: manyway
  labels: {part: service}
spec:
  upgradeStrategy: {type: NewCluster}  # a change to the pods starts a second cluster, then moves the traffic
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: manyway-service
  labels: {part: service}
spec:
  minAvailable: 1
  selector:
    matchLabels: {ray.io/serve: "true", ray.io/node-type: worker}
