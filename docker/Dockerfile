# The harness itself, for a host with no apt. docs/setup.md has the command.
ARG BASE=debian:bookworm-slim
FROM --platform=linux/amd64 $BASE

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git python3-venv xz-utils \
    && rm -rf /var/lib/apt/lists/*
COPY . /opt/source
RUN python3 -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir /opt/source \
    && install -d -m 1777 /cache /work

# Any user will do, so that --user can name the owner of the folder at /work.
USER 65534:65534
ENV HOME=/tmp PATH=/opt/venv/bin:$PATH TF_CROSSARCH_CACHE=/cache
WORKDIR /work
ENTRYPOINT ["tf-crossarch"]
CMD ["run", "-n", "auto"]
