name: Prebuilds

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  # Tests the packed prebuild, with nothing else to fall back on.
  PREBUILDS_ONLY: "1"
  CHECK: >-
    tar -xzf commit-horizon-*.tgz --strip-components=1 package/prebuilds &&
    node scripts/build.mjs tools dist &&
    npx vitest run test/engine test/wire

jobs:
  package:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
      - run: PREBUILDS=all npm pack
      - uses: actions/upload-artifact@v4
        with:
          name: package
          path: "*.tgz"

  linux:
    needs: package
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        image: ["node:20-bullseye", "node:20-alpine"]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: package
      # Actions themselves cannot run in an Alpine container on arm64, so only the tests do.
      - name: Test in a container
        env:
          IMAGE: ${{ matrix.image }}
        run: docker run --rm --volume "$PWD:/src" --workdir /src --env PREBUILDS_ONLY "$IMAGE" sh -c "$CHECK"

  other:
    needs: package
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15-intel, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: actions/download-artifact@v4
        with:
          name: package
      - run: eval "$CHECK"
      - name: Build from source with the system's compiler
        run: env -u PREBUILDS_ONLY npm start
