name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  release:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version: "1.26", cache: false}
      - name: Check that the chart and the changelog have this version
        run: |
          grep -Fx "appVersion: ${GITHUB_REF_NAME#v}" charts/usc/Chart.yaml
          awk -v version="${GITHUB_REF_NAME#v}" '$1 == "##" {on = ($2 == version); next} on' CHANGELOG.md >"$RUNNER_TEMP/notes.md"
          test -s "$RUNNER_TEMP/notes.md"
      - run: make dist
        env: {GOFLAGS: -trimpath}
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file "$RUNNER_TEMP/notes.md" dist/*
        env:
          GH_TOKEN: ${{ github.token }}
