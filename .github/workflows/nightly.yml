# The matrix is in tox.ini, and `tox -m night` runs the same night on one machine.
name: Nightly

on:
  schedule:
    - cron: 17 2 * * *
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
        with:
          mirror: ${{ vars.DEBIAN_MIRROR }}
      - id: plan
        run: |
          matrix=$(tox -qq -e night-plan)
          echo "matrix=$matrix" | tee -a "$GITHUB_OUTPUT"

  run:
    name: ${{ matrix.name }}
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 330
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    env:
      TF_CROSSARCH_PINS: ${{ matrix.pins }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
        with:
          mirror: ${{ vars.DEBIAN_MIRROR }}
      - uses: ./.github/actions/endpoints
        with:
          tf-version: ${{ matrix.tf_version }}
          cc: ${{ matrix.cc || 'pinned' }}
          profile: nightly
      # Under the job's own limit, so that a run that hangs still uploads what it has.
      - timeout-minutes: 240
        env:
          JOB: ${{ matrix.name }}
          SEED: ${{ matrix.seed }}
        run: tox -e night-job -- "$JOB" --seed "$SEED"
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: job-${{ matrix.name }}
          path: night/jobs
          overwrite: true
          retention-days: 7

  slow:
    name: slow (${{ matrix.tests }})
    runs-on: ubuntu-24.04
    timeout-minutes: 330
    strategy:
      fail-fast: false
      matrix:
        tests:
          - test_fixes and series
          - test_fixes and not series
          - test_explain
          - not test_fixes and not test_explain
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
        with:
          mirror: ${{ vars.DEBIAN_MIRROR }}
      - uses: ./.github/actions/endpoints
      - env:
          TESTS: ${{ matrix.tests }}
        run: tox -e night-slow -- tests -k "$TESTS"

  publish:
    needs: run
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
      # Reading a cache needs no permission, unlike reading another run's artifact.
      - id: previous
        uses: actions/cache/restore@v5
        with:
          path: night/*.json
          key: night-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: night-
      - if: steps.previous.outputs.cache-matched-key != ''
        run: mkdir night/previous && mv night/*.json night/previous
      # A job that is missing here shows in the report.
      - continue-on-error: true
        uses: actions/download-artifact@v7
        with:
          pattern: job-*
          path: night/jobs
          merge-multiple: true
      - run: tox -e night-publish
      - if: always()
        run: cat night/report.md >>"$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: night
          path: night
          overwrite: true
      - if: always() && hashFiles('night/report.json') != ''
        uses: actions/cache/save@v5
        with:
          path: night/*.json
          key: ${{ steps.previous.outputs.cache-primary-key }}
