name: Pull request

on:
  pull_request:
  # Caches that are saved on the default branch are the ones that pull requests can restore.
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: ${{ matrix.environment }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        environment: [lint, test, cross-arch]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
        with:
          mirror: ${{ vars.DEBIAN_MIRROR }}
      - if: matrix.environment != 'lint'
        uses: ./.github/actions/endpoints
      - run: tox -e ${{ matrix.environment }}
      - if: always() && hashFiles('report/report.md') != ''
        run: cat report/report.md >>"$GITHUB_STEP_SUMMARY"
      - if: always() && hashFiles('report/report.md') != ''
        uses: actions/upload-artifact@v6
        with:
          name: report
          path: report
