# CPU replicas on many machines, open to the network. The gateways need MANYWAY_API_KEYS, or they do not start.
# The RayService of k8s/overlays/cpu takes this file as it is.
http_options:
  host: 0.0.0.0
  port: 8000
applications:
  - name: manyway
    import_path: manyway.cluster.serve.app:build
    args:
      model: /data/runs/main/model
      store: {path: /data/store}
      gateways: 2
      pools:
        - cpus: 4
          min_replicas: 2
          max_replicas: 12
