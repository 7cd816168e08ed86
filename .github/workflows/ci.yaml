# This workflow has been checked with actionlint, and has not run.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    # .ci/run expects Debian 12 and root, since it takes promtool from apt. --init reaps what the tests kill.
    container:
      image: python:3.11-bookworm
      options: --init
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # With CI=true, a test fails if the recordings and tools that it compares with are missing. They are
      # not part of this repository, so here those tests must skip.
      - run: CI=false .ci/run

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: docker build --tag tenant-operator:ci .
      - name: Start both commands as the chart would, on a read-only file system
        run: |
          docker run --rm --network none --read-only --tmpfs /tmp tenant-operator:ci --help
          docker run --rm --network none --read-only --tmpfs /tmp --entrypoint tenantctl tenant-operator:ci --version
