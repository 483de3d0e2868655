name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version: "1.26", cache-dependency-path: "**/go.sum"}
      # It installs packages. Go's caches stay where the step above saves them from.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run
      - if: always()
        run: sudo chown -R "$USER" "$(go env GOCACHE)" "$(go env GOPATH)" .
      - if: failure()
        uses: actions/upload-artifact@v4
        with: {name: test-logs, path: .sandbox/*/logs, include-hidden-files: true}

  oldest-kubernetes:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version: "1.26", cache-dependency-path: "**/go.sum"}
      - run: |
          "$CONDA/bin/conda" create --yes --prefix "$RUNNER_TEMP/kubernetes" --override-channels --channel conda-forge kubernetes-server=1.34
      - run: make e2e KUBERNETES_BIN="$RUNNER_TEMP/kubernetes/bin"

  node:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version: "1.26", cache-dependency-path: "**/go.sum"}
      # The runner's Docker brings runc.
      - run: sudo apt-get update && sudo apt-get install -y buildah containernetworking-plugins nftables
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" make test-node
      - if: always()
        run: sudo chown -R "$USER" "$(go env GOCACHE)" "$(go env GOPATH)" .
      - if: failure()
        uses: actions/upload-artifact@v4
        with: {name: node-logs, path: .sandbox/node/logs, include-hidden-files: true}
