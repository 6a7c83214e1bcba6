name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # The tests of the packages and of monitoring run Debian's builds of other programs.
    container:
      image: rust:1.100-bookworm
      options: --init
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          # The upgrade tests build the first release from the history.
          fetch-depth: 0
      # The checkout belongs to the runner's user, and the container runs as root.
      - run: git config --global safe.directory '*'
      - run: rustup component add clippy rustfmt
      # Debian's own builds of these are too old.
      - uses: mamba-org/setup-micromamba@v2
        id: tools
        with:
          init-shell: none
          environment-name: tools
          create-args: --channel conda-forge gcc=16 openjdk=25 python=3.15
      - run: echo "$TOOLS/bin" >>"$GITHUB_PATH"
        env:
          TOOLS: ${{ steps.tools.outputs.environment-path }}
      - uses: stCarolas/setup-maven@v5
        with:
          maven-version: 3.10.3
      - uses: actions/setup-go@v6
        with:
          go-version-file: examples/go-redis/go.mod
          cache: false
      - uses: actions/setup-node@v5
        with:
          node-version: "26"
      - run: .ci/run
      # The very files that `make test-packages` built and tested.
      - uses: actions/upload-artifact@v4
        if: github.ref_type == 'tag'
        with:
          name: dist
          path: dist
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Check that the tag is the version in Cargo.toml
        run: ls "dist/seqno-${GITHUB_REF_NAME#v}-linux-x86_64.tar.gz"
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
