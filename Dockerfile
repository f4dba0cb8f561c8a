# A queue worker. docs/threats.md says how to run it.
# The devel image has nvcc and g++, which inline CUDA and Triton need. Its CUDA must have torch's major version.
FROM nvidia/cuda:13.0.1-devel-ubuntu24.04

RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*

# Under /opt, so that the sandbox's own user can read it.
RUN python3 -m venv /opt/grader
ENV PATH=/opt/grader/bin:$PATH

# A layer of its own, so that a change to the grader does not download torch again.
RUN pip install --no-cache-dir torch==2.11.0

COPY . /src
RUN pip install --no-cache-dir '/src[build,queue,triton]' && rm -rf /src

ENV GRADER_HOME=/var/lib/grader
ENTRYPOINT ["grade"]
CMD ["worker", "--device", "cuda", "--key", "/run/secrets/key.pem"]
