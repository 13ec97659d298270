# One engine that uses every core, on loopback:  serve run serve_configs/one_machine.yaml
http_options:
  host: 127.0.0.1
  port: 8000
applications:
  - name: manyway
    import_path: manyway.cluster.serve.app:build
    args:
      model: runs/demo/model
      store: {path: runs/store}
