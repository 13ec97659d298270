# German and French have pools of their own, which grow with their load and sleep when idle.
# For a pool for each language of a model:  manyway serve MODEL --write-config FILE
http_options:
  host: 127.0.0.1
  port: 8000
applications:
  - name: manyway
    import_path: manyway.cluster.serve.app:build
    args:
      model: runs/demo/model
      store: {path: runs/store}
      pools:
        - languages: [de]
          min_replicas: 0
          max_replicas: 4
        - languages: [fr]
          min_replicas: 0
          max_replicas: 4
        - min_replicas: 1  # all the rest
          max_replicas: 2
