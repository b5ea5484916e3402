name: ONNX conformance gate
description: Fails unless a backend's conformance failures are exactly those that its expectations file lists.

inputs:
  backend:
    description: A module that implements onnx.backend, installed by an earlier step. The default is that of [tool.onnx-conformance] in pyproject.toml.
    default: ""
  runner:
    description: A runner folder or a built-in runner, in place of a backend.
    default: ""
  python:
    description: The interpreter or the virtual environment that has the backend. The default is the job's `python`.
    default: ""
  profile:
    description: smoke, core or full. The default is that of a bare pytest if pyproject.toml has [tool.onnx-conformance], and otherwise core.
    default: ""
  expectations:
    description: The known failures, as `onnx-conformance pytest --onnx-update-expectations` writes them.
    default: onnx-expectations.toml

runs:
  using: composite
  steps:
    # The suite gets a Python and an environment of its own, and the job's PATH and packages stay as they are.
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.11"
        update-environment: false
    - run: |
        "$SUITE_PYTHON" -m venv "$RUNNER_TEMP/onnx-conformance"
        "$RUNNER_TEMP/onnx-conformance/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH/../../..[images]"
      shell: bash
      env:
        SUITE_PYTHON: ${{ steps.python.outputs.python-path }}
    # Built cases and their answers. The suite checks each against its own key, so none can be stale.
    - id: cases
      run: |
        for part in folder key; do
          echo "$part=$("$RUNNER_TEMP/onnx-conformance/bin/onnx-conformance" cache $part)" >> "$GITHUB_OUTPUT"
        done
      shell: bash
    - uses: actions/cache@v5
      with:
        path: ${{ steps.cases.outputs.folder }}
        key: onnx-conformance-cases-${{ steps.cases.outputs.key }}-${{ github.job }}-${{ inputs.profile }}
    - run: |
        # The job's `python` counts as the active environment, whether it is a virtual one or not.
        VIRTUAL_ENV=${VIRTUAL_ENV:-$(python -c 'import sys; print(sys.prefix)' || true)}
        export VIRTUAL_ENV
        # A project that has the table gets what a bare pytest gets.
        grep -Eqs '^\[tool\."?onnx-conformance' pyproject.toml || PROFILE=${PROFILE:-core}
        "$RUNNER_TEMP/onnx-conformance/bin/onnx-conformance" run \
          ${BACKEND:+--backend "$BACKEND"} ${RUNNER:+--runner "$RUNNER"} ${PROFILE:+--profile "$PROFILE"} \
          ${INTERPRETER:+--python "$INTERPRETER"} --expectations "$EXPECTATIONS" \
          --out "$RUNNER_TEMP/onnx-results" --overwrite --no-site
      shell: bash
      env:
        BACKEND: ${{ inputs.backend }}
        RUNNER: ${{ inputs.runner }}
        INTERPRETER: ${{ inputs.python }}
        PROFILE: ${{ inputs.profile }}
        EXPECTATIONS: ${{ inputs.expectations }}
    - if: ${{ !cancelled() }}
      run: >-
        "$RUNNER_TEMP/onnx-conformance/bin/onnx-conformance" report "$RUNNER_TEMP/onnx-results" --format markdown
        >> "$GITHUB_STEP_SUMMARY"
      shell: bash
