name: Install
description: Installs tox and finds a Debian mirror. The Ubuntu runner has all else that is needed.
inputs:
  mirror:
    description: A Debian mirror's URL. By default, that of Debian's own image.
    default: ''
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/tox"
        "$RUNNER_TEMP/tox/bin/pip" install tox
        echo "$RUNNER_TEMP/tox/bin" >>"$GITHUB_PATH"
    - shell: bash
      env:
        TF_CROSSARCH_DEBIAN_MIRROR: ${{ inputs.mirror }}
      run: bash "$GITHUB_ACTION_PATH/../debian-mirror.sh"
