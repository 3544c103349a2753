name: Endpoints
description: Restores the built endpoints and controls, or builds them and saves them before any test can fail.
inputs:
  tf-version:
    description: The wheel behind `full` and `py`.
    default: newest
  cc:
    description: The C++ tree behind `cc` and `lite`.
    default: pinned
  profile:
    description: Whose kernels to build.
    default: quick
runs:
  using: composite
  steps:
    # A saved cache cannot change, so a new one each week takes in a new `newest`.
    - id: date
      shell: bash
      run: date +week=%G-%V >>"$GITHUB_OUTPUT"
    - id: builds
      uses: actions/cache/restore@v5
      with:
        path: ~/.cache/tf-crossarch
        key: builds-${{ inputs.tf-version }}-${{ inputs.cc }}-${{ steps.date.outputs.week }}-${{ inputs.profile }}-${{ hashFiles('harness/cpp/**', 'harness/debian/**', 'harness/subjects/**', 'harness/wheels/**', 'harness/protocol/**', 'harness/workers/**') }}
        # Objects are kept by content, so any of this week's saves most of the compiling.
        restore-keys: |
          builds-${{ inputs.tf-version }}-${{ inputs.cc }}-${{ steps.date.outputs.week }}-${{ inputs.profile }}-
          builds-${{ inputs.tf-version }}-${{ inputs.cc }}-${{ steps.date.outputs.week }}-
    - shell: bash
      env:
        CC_TREE: ${{ inputs.cc }}
        PROFILE: ${{ inputs.profile }}
        TF_VERSION: ${{ inputs.tf-version }}
      run: |
        tox -e setup -- full-amd64 {cc,lite,py}-{s390x,amd64} --runner qemu \
          --profile "$PROFILE" --tf-version "$TF_VERSION" --cc "$CC_TREE"
        .tox/night/bin/tf-crossarch cache prune
    - if: steps.builds.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ~/.cache/tf-crossarch
        key: ${{ steps.builds.outputs.cache-primary-key }}
