name: Test

on:
  push:
    branches: [main]
  pull_request:
  # An advisory can appear without a commit.
  schedule:
    - cron: "17 4 * * 1"
  workflow_call:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  make:
    name: make ${{ matrix.targets }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        targets:
          - lint lint-release
          - advisories
          - test KUBERNETES_VERSION=1.30
          - test KUBERNETES_VERSION=1.34
          - test-upgrade
          - test-image
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          # test-upgrade builds the previous release from the history.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - name: Install promtool, which conda-forge lacks
        if: startsWith(matrix.targets, 'test ')
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends prometheus
          # The package starts a server, on the port that the tests' own Prometheus needs.
          sudo systemctl stop prometheus
      - run: xargs make <<<"$TARGETS"
        env:
          TARGETS: ${{ matrix.targets }}
