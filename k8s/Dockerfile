# From the repository's root:  docker build -f k8s/Dockerfile -t manyway:0.1.0 .
# PyPI's torch brings its CUDA libraries, so one image serves both overlays.
FROM python:3.11-slim

# KubeRay's probes may call wget; torch.compile and Triton need a C++ compiler.
RUN apt-get update && apt-get install --yes --no-install-recommends g++ wget && rm -rf /var/lib/apt/lists/*

WORKDIR /app
COPY pyproject.toml constraints.txt README.md ./
COPY platform platform
RUN pip install --no-cache-dir --constraint constraints.txt . && rm -rf platform build
COPY jobs jobs

ENV RAY_USAGE_STATS_ENABLED=0

RUN useradd --create-home --uid 1000 manyway
USER 1000
