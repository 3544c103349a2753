name: Prove on s390x
description: Judges a change to TensorFlow on a big-endian CPU, and puts the table in the job's summary.
inputs:
  path:
    description: The checkout of TensorFlow, with its history as far back as the base.
    default: .
  base:
    description: What the change is judged against. For a pull request, this is its target branch.
    default: HEAD^1
  tf-version:
    description: The wheel that takes the change's Python. By default, the one nearest to the base.
    default: ''
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/tf-crossarch"
        "$RUNNER_TEMP/tf-crossarch/bin/pip" install --quiet "$GITHUB_ACTION_PATH/../../.."
        echo "$RUNNER_TEMP/tf-crossarch/bin" >>"$GITHUB_PATH"
        bash "$GITHUB_ACTION_PATH/../debian-mirror.sh"
    # Objects are kept by content, so any earlier cache saves most of the compiling.
    - id: builds
      uses: actions/cache/restore@v5
      with:
        path: ~/.cache/tf-crossarch
        key: tf-crossarch-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: tf-crossarch-
    - shell: bash
      env:
        BASE: ${{ inputs.base }}
        CHECKOUT: ${{ inputs.path }}
        TF_VERSION: ${{ inputs.tf-version }}
      run: |
        tf-crossarch prove --cc="$CHECKOUT" --base="$BASE" --xarch-tf-version="$TF_VERSION" \
          --xarch-runner=qemu -n auto | tee -a "$GITHUB_STEP_SUMMARY"
    # Every pull request can restore what the default branch saved, and none can evict it.
    # A proof may end early or need no C++, and a cache without the builds would hide one with them.
    - id: pruned
      if: ${{ !cancelled() && github.ref_name == github.event.repository.default_branch }}
      shell: bash
      env:
        CHECKOUT: ${{ inputs.path }}
        TF_VERSION: ${{ inputs.tf-version || 'newest' }}
      run: |
        tf-crossarch setup --cc="$CHECKOUT" --tf-version="$TF_VERSION" --runner=qemu
        tf-crossarch cache prune --days 1
    - if: ${{ !cancelled() && steps.pruned.outcome == 'success' }}
      uses: actions/cache/save@v5
      with:
        path: ~/.cache/tf-crossarch
        key: ${{ steps.builds.outputs.cache-primary-key }}
