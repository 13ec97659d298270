apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
images:
  - {name: manyway, newName: manyway, newTag: 0.1.0}  # newName is where you pushed the image
replacements:
  - source: {kind: ConfigMap, name: serve-configs, fieldPath: data.gpu}
    targets:
      - select: {kind: RayService}
        fieldPaths: [spec.serveConfigV2]
        options: {create: true}
transformers: [../../assemble]
patches:
  - target: {kind: RayCluster}
    patch: |
      - op: replace
        path: /spec/workerGroupSpecs/0/template/spec/containers/0/resources
        value:
          requests: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}
          limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}
      - op: add
        path: /spec/workerGroupSpecs/0/template/spec/tolerations
        value: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
