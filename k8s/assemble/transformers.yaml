apiVersion: builtin
kind: ReplacementTransformer
metadata:
  name: share-the-cluster
replacements:
  - source: {kind: RayCluster, fieldPath: spec}
    targets:
      - select: {kind: RayJob}
        fieldPaths: [spec.rayClusterSpec]
        options: {create: true}
      - select: {kind: RayService}
        fieldPaths: [spec.rayClusterConfig]
        options: {create: true}
  - source: {kind: RayCluster, fieldPath: spec.headGroupSpec.template.spec.securityContext}
    targets:
      - select: {kind: RayJob}
        fieldPaths: [spec.submitterPodTemplate.spec.securityContext]
        options: {create: true}
  - source: {kind: RayCluster, fieldPath: spec.autoscalerOptions.securityContext}
    targets:
      - select: {kind: RayJob}
        fieldPaths: [spec.submitterPodTemplate.spec.containers.0.securityContext]
        options: {create: true}
---
# Only the service's pods get the API keys. It keeps two workers, so that one can be evicted.
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: service-only
target: {kind: RayService}
patch: |
  - op: add
    path: /spec/rayClusterConfig/headGroupSpec/template/spec/containers/0/envFrom/-
    value: {secretRef: {name: manyway-api-keys}}
  - op: add
    path: /spec/rayClusterConfig/workerGroupSpecs/0/template/spec/containers/0/envFrom/-
    value: {secretRef: {name: manyway-api-keys}}
  - op: replace
    path: /spec/rayClusterConfig/workerGroupSpecs/0/minReplicas
    value: 2
