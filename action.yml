name: Set up Pinhole
description: Installs Pinhole on an Ubuntu runner, and proves that enclaves are confined there.

inputs:
  archive:
    description: >-
      The URL or path of a release's archive for the runner's architecture. Without one, Pinhole is
      built from source, which takes minutes.
    default: ""
  sha256:
    description: The archive's SHA-256 checksum, from the release's SHA256SUMS. Required with `archive`.
    default: ""
  vars:
    description: >-
      The value of `toJSON(vars)`, for a workflow that uses Actions variables. Later steps get it as
      PINHOLE_VARS.
    default: ""
  enclaves:
    description: Set to false in a job that runs no enclave, to install the program and no more.
    default: "true"

runs:
  using: composite
  steps:
    - name: Install
      shell: bash
      env:
        ARCHIVE: ${{ inputs.archive }}
        SHA256: ${{ inputs.sha256 }}
      run: |
        "$GITHUB_ACTION_PATH/packaging/install-on-runner"

    - name: Pass on the variables
      if: inputs.vars != ''
      shell: bash
      env:
        VARS: ${{ inputs.vars }}
      # In JSON a line break is only spacing. In this file it would start another variable.
      run: printf 'PINHOLE_VARS=%s\n' "${VARS//[$'\r\n']/ }" >>"$GITHUB_ENV"

    - name: Load the AppArmor profile and provide a cgroup
      if: inputs.enclaves != 'false'
      shell: bash
      run: sudo "$GITHUB_ACTION_PATH/packaging/prepare-host" "$(id -un)" | tee -a "$GITHUB_ENV"

    - name: Prove confinement
      if: inputs.enclaves != 'false'
      shell: bash
      run: pinhole doctor
