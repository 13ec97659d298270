# Transformers, which each overlay runs after its own patches.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [transformers.yaml]
