name: ONNX conformance gate
description: Fails unless a backend's conformance failures are exactly those that its expectations file lists.

inputs:
  backend:
    description: A module that implements onnx.backend, installed by an earlier step.
    default: ""
  runner:
    description: A runner folder or a built-in runner, in place of a backend.
    default: ""
  profile:
    description: smoke, core or full.
    default: core
  expectations:
    description: The known failures, as `pytest --onnx-update-expectations` writes them.
    default: onnx-expectations.toml

runs:
  using: composite
  steps:
    - run: pip install "$GITHUB_ACTION_PATH/../../.."
      shell: bash
    - run: >-
        onnx-conformance run ${BACKEND:+--backend "$BACKEND"} ${RUNNER:+--runner "$RUNNER"}
        --profile "$PROFILE" --expectations "$EXPECTATIONS" --out "$RUNNER_TEMP/onnx-results" --overwrite --no-site
      shell: bash
      env:
        BACKEND: ${{ inputs.backend }}
        RUNNER: ${{ inputs.runner }}
        PROFILE: ${{ inputs.profile }}
        EXPECTATIONS: ${{ inputs.expectations }}
    - if: ${{ !cancelled() }}
      run: onnx-conformance report "$RUNNER_TEMP/onnx-results" --format markdown >> "$GITHUB_STEP_SUMMARY"
      shell: bash
