apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: manyway
resources:
  - shared.yaml
  - cluster.yaml
  - job.yaml
  - service.yaml
  - ../../serve_configs
