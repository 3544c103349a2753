name: Install
description: Installs tox and the few tools that the harness needs, in a Debian container.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        apt-get update
        apt-get install --yes --no-install-recommends \
          ca-certificates debian-archive-keyring git python3-venv xz-utils zstd
        python3 -m venv /opt/tox
        /opt/tox/bin/pip install tox
        echo /opt/tox/bin >>"$GITHUB_PATH"
