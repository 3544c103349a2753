name: Endpoints
description: Restores the built endpoints, or builds them and saves them before any test can fail.
inputs:
  tf-version:
    description: The wheel behind `full` and `py`.
    default: newest
  cc:
    description: The C++ tree behind `cc` and `lite`.
    default: pinned
  endpoints:
    description: Those to build. The controls are cc-amd64, lite-amd64 and py-amd64.
    default: full-amd64 cc-s390x lite-s390x py-s390x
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
        key: builds-${{ inputs.tf-version }}-${{ inputs.cc }}-${{ inputs.endpoints }}-${{ steps.date.outputs.week }}-${{ hashFiles('harness/environments/**', 'harness/workers/**') }}
    - shell: bash
      env:
        ENDPOINTS: ${{ inputs.endpoints }}
        CC_TREE: ${{ inputs.cc }}
        TF_VERSION: ${{ inputs.tf-version }}
      run: |
        read -ra endpoints <<<"$ENDPOINTS"
        tox -e setup -- "${endpoints[@]}" --runner qemu --tf-version "$TF_VERSION" --cc "$CC_TREE"
        .tox/night/bin/tf-crossarch cache prune
    - if: steps.builds.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ~/.cache/tf-crossarch
        key: ${{ steps.builds.outputs.cache-primary-key }}
