name: Install
description: Installs tox. The Ubuntu runner has all else that the harness needs.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/tox"
        "$RUNNER_TEMP/tox/bin/pip" install tox
        echo "$RUNNER_TEMP/tox/bin" >>"$GITHUB_PATH"
