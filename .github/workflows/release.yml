# A tag such as v1.2.3 makes a draft release, which a maintainer then publishes.
# Started by hand on a branch, this builds and checks, and publishes nothing.
name: Release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Build the archive and the package
        env:
          TAG: ${{ github.ref_type == 'tag' && github.ref_name || '' }}
        run: packaging/with-rust packaging/build-release
      - name: Check them in a bare Debian root
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends mmdebstrap debian-archive-keyring
          # The check also runs as an ordinary user, which Ubuntu allows only under the profile.
          sudo apparmor_parser --replace packaging/apparmor/pinhole
          sudo packaging/check-bare target/packaging/published bookworm
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ matrix.runner }}
          path: target/packaging/published/pinhole*
          if-no-files-found: error
          retention-days: 7

  # Only this job can sign or write, and it runs no dependency's code.
  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      attestations: write
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          path: published
          merge-multiple: true
      - run: packaging/write-checksums published
      - uses: actions/attest-build-provenance@977bb373ede98d70efdf65b84cb5f73e068dcc2a # v3.0.0
        with:
          subject-checksums: published/SHA256SUMS
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" published/* --draft --verify-tag --generate-notes
