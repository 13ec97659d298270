# Not a Serve config: it lets k8s/ read the files beside it. The ConfigMap never reaches the cluster.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: serve-configs
    files: [cpu=cluster.yaml, gpu=gpu.yaml]
    options:
      disableNameSuffixHash: true
      annotations: {config.kubernetes.io/local-config: "true"}
