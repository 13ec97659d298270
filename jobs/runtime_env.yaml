# For `ray job submit --runtime-env jobs/runtime_env.yaml`, run from the repository's root.
# Ray uploads both folders and leaves out what .gitignore names. Data and models are not uploaded:
# give them as absolute paths that every node can read, or as s3:// or gs:// addresses.
working_dir: .
py_modules: [platform/manyway]
excludes: [/.git, /benchmarks, /docs, /platform, /tests]
