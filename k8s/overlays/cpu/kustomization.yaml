apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
images:
  - {name: manyway, newName: manyway, newTag: 0.1.0}  # newName is where you pushed the image
replacements:
  - source: {kind: ConfigMap, name: serve-configs, fieldPath: data.cpu}
    targets:
      - select: {kind: RayService}
        fieldPaths: [spec.serveConfigV2]
        options: {create: true}
transformers: [../../assemble]
