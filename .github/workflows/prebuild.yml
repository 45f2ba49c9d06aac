name: Prebuilds

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  # Builds the prebuild, loads it with nothing else to fall back on, and redacts a stream.
  BUILD: node scripts/build.mjs install dist prebuild
  CHECK: node examples/demo.mjs

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        image: ["node:20-bookworm", "node:20-alpine"]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      # Actions themselves cannot run in an Alpine container on arm64, so only the build does.
      - name: Build in a container
        env:
          IMAGE: ${{ matrix.image }}
        run: |
          docker run --rm --volume "$PWD:/src" --workdir /src --env PREBUILDS_ONLY=1 "$IMAGE" sh -ec "
            if command -v apk; then apk add --no-cache g++ linux-headers make python3; fi
            $BUILD
            $CHECK"
      - uses: actions/upload-artifact@v4
        with:
          name: prebuild-linux-${{ strategy.job-index }}
          path: prebuilds

  other:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15-intel, macos-15, windows-2025, windows-11-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: ${{ env.BUILD }}
      - run: ${{ env.CHECK }}
        env:
          PREBUILDS_ONLY: "1"
      - uses: actions/upload-artifact@v4
        with:
          name: prebuild-${{ matrix.runner }}
          path: prebuilds

  package:
    needs: [linux, other]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: actions/download-artifact@v4
        with:
          pattern: prebuild-*
          merge-multiple: true
          path: prebuilds
      - run: node scripts/build.mjs
      # Without scripts, or prepack would replace the Linux prebuild with one for a newer glibc.
      - run: npm pack --ignore-scripts
      - uses: actions/upload-artifact@v4
        with:
          name: package
          path: "*.tgz"
