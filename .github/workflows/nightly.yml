name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: nightly

jobs:
  # The `results` branch holds last night's snapshot and history. Before the first night, reports/ stands in.
  baseline:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: .github/results-branch fetch published
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: actions/upload-artifact@v7
        with:
          name: published
          path: published

  # These jobs run other people's newest code, so they can write nothing but their journals.
  run:
    needs: baseline
    runs-on: ubuntu-24.04 # It has a package of the compiler below.
    timeout-minutes: 180
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        release: ["", "==latest"]
        shard: [1/3, 2/3, 3/3]
        runner:
          - { name: "onnxruntime", profile: full }
          - { name: "onnxruntime:unoptimized", profile: full }
          - { name: "reference", profile: full }
          - { name: "opencv", profile: full }
          - { name: "tract", profile: full }
          - { name: "onnxruntime-node", profile: full }
          - { name: "onnxruntime-web", profile: full }
          - { name: "onnx2torch", profile: full }
          - { name: "onnx2pytorch", profile: full }
          - { name: "inliner", profile: full }
          - { name: "onnxoptimizer", profile: full }
          - { name: "onnxscript", profile: full }
          - { name: "onnxsim", profile: full }
          - { name: "onnxslim", profile: full }
          - { name: "version-converter", profile: full }
          - { name: "version-converter:down", profile: full }
          - { name: "float16", profile: full }
          - { name: "float16:onnxruntime", profile: full }
          - { name: "tract:sized", profile: full }
          - { name: "openvino", profile: core }
          - { name: "onnxruntime:openvino", profile: core }
          - { name: "onnxruntime:webgpu", profile: core }
          - { name: "tvm", profile: core }
          - { name: "tinygrad", profile: core, cc: clang-19 }
          - { name: "onnx-tf", profile: core }
          - { name: "onnx-tf:autocast", profile: core }
          - { name: "jaxonnxruntime", profile: core }
          - { name: "onnx2tf", profile: core }
          - { name: "onnx-ad", profile: full, only_training: true }
          - { name: "onnxruntime-training", profile: core }
          - { name: "torch", profile: core }
          - { name: "torch:legacy", profile: core }
          - { name: "tf2onnx", profile: core }
          - { name: "skl2onnx", profile: core }
          - { name: "onnxmltools", profile: core }
          - { name: "jax2onnx", profile: core }
          - { name: "ndonnx", profile: core }
          - { name: "emx-onnx-cgen", profile: core, cc: clang-19 --rtlib=compiler-rt }
          - { name: "iree", profile: core }
          - { name: "onnx2tf:simplified", profile: core }
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install ".[images]"
      # The compiler decides which types these backends have, so it is that of their published results.
      - if: matrix.runner.cc
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq clang-19 libclang-rt-19-dev libjpeg-dev libwebp-dev libtiff-dev libopenjp2-7-dev
          echo "CC=$COMPILER" >> "$GITHUB_ENV"
        env:
          COMPILER: ${{ matrix.runner.cc }}
      - uses: actions/download-artifact@v8
        with:
          name: published
          path: published
      - run: onnx-conformance run ${ONLY_TRAINING:+training operators/Gradient --exclude operators/training} --runner "$RUNNER" --profile "$PROFILE" --shard "$SHARD" --baseline published --out night --no-site
        timeout-minutes: 170
        env:
          RUNNER: ${{ matrix.runner.name }}${{ matrix.release }}
          PROFILE: ${{ matrix.runner.profile }}
          ONLY_TRAINING: ${{ matrix.runner.only_training }}
          SHARD: ${{ matrix.shard }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: journal-${{ strategy.job-index }}
          path: night
          retention-days: 7

  # The zoo is built once, for every runner's job to read.
  build-zoo:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install .
      - run: onnx-conformance run zoo --runner oracle --out built --no-site
        env:
          ONNX_CONFORMANCE_CACHE: cache
      - uses: actions/upload-artifact@v7
        with:
          name: zoo
          path: cache/zoo
          retention-days: 7

  zoo:
    needs: [baseline, build-zoo]
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        runner:
          - { name: "onnxruntime" }
          - { name: "onnxruntime:unoptimized" }
          - { name: "reference" }
          - { name: "opencv" }
          - { name: "tract" }
          - { name: "openvino" }
          - { name: "onnxruntime-node" }
          - { name: "onnxruntime-web" }
          - { name: "onnx2torch" }
          - { name: "onnx2pytorch" }
          - { name: "onnx-tf" }
          - { name: "jaxonnxruntime" }
          - { name: "onnx2tf", profile: smoke }
          - { name: "tvm", profile: smoke }
          - { name: "tinygrad", profile: smoke, cc: clang-19 }
          - { name: "emx-onnx-cgen", profile: smoke, cc: clang-19 --rtlib=compiler-rt }
          - { name: "iree", profile: smoke }
          - { name: "inliner" }
          - { name: "onnxoptimizer" }
          - { name: "onnxscript" }
          - { name: "onnxsim" }
          - { name: "onnxslim" }
          - { name: "version-converter" }
          - { name: "float16" }
          - { name: "float16:onnxruntime" }
          - { name: "torch" }
          - { name: "torch:legacy" }
          - { name: "tf2onnx" }
          - { name: "jax2onnx" }
          - { name: "skl2onnx" }
          - { name: "onnxmltools" }
        release: ["", "==latest"]
        exclude: # Only an exporter's pinned release writes the zoo.
          - { runner: { name: "torch" }, release: "==latest" }
          - { runner: { name: "torch:legacy" }, release: "==latest" }
          - { runner: { name: "tf2onnx" }, release: "==latest" }
          - { runner: { name: "jax2onnx" }, release: "==latest" }
          - { runner: { name: "skl2onnx" }, release: "==latest" }
          - { runner: { name: "onnxmltools" }, release: "==latest" }
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install .
      - if: matrix.runner.cc
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq clang-19 libclang-rt-19-dev
          echo "CC=$COMPILER" >> "$GITHUB_ENV"
        env:
          COMPILER: ${{ matrix.runner.cc }}
      - uses: actions/download-artifact@v8
        with:
          name: published
          path: published
      - uses: actions/download-artifact@v8
        with:
          name: zoo
          path: cache/zoo
      # A journal is named by its runner and its shard, so this shard keeps the name apart from the other run's.
      - run: onnx-conformance run zoo --runner "$RUNNER" --profile "$PROFILE" --shard 1/1 --baseline published --out night --no-site
        timeout-minutes: 170
        env:
          RUNNER: ${{ matrix.runner.name }}${{ matrix.release }}
          PROFILE: ${{ matrix.runner.profile || 'core' }} # The compilers take many seconds for each model.
          ONNX_CONFORMANCE_CACHE: cache
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: journal-zoo-${{ strategy.job-index }}
          path: night
          retention-days: 7

  # Each night has a seed of its own. What is found is for people to read, and changes no published result.
  search:
    needs: build-zoo
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        runner: [onnxruntime, openvino, tract, onnxscript, onnxslim, onnxoptimizer]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install ".[images]"
      - uses: actions/download-artifact@v8
        with:
          name: zoo
          path: cache/zoo
      # The status 1 says that there are findings, as there always are. A search that did not start has no summary.
      - run: |
          onnx-conformance search --runner "$RUNNER" --minutes 30 --seed "$SEED" --out found > found.txt || [ -s found.txt ]
          sed 's/^/    /' found.txt >> "$GITHUB_STEP_SUMMARY"
        env:
          RUNNER: ${{ matrix.runner }}==latest
          SEED: ${{ github.run_number }}
          ONNX_CONFORMANCE_CACHE: cache
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: findings-${{ matrix.runner }}
          path: found
          retention-days: 30

  # Those jobs could have written any cache or artifact, so this one restores no cache and takes only their journals.
  publish:
    needs: [run, zoo]
    if: ${{ !cancelled() && needs.run.result != 'skipped' }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install ".[images]"
      - run: .github/results-branch fetch published
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: actions/download-artifact@v8
        with:
          pattern: journal-*
          path: night
          merge-multiple: true
      - run: onnx-conformance publish night --to published --format markdown >> "$GITHUB_STEP_SUMMARY"
      - run: onnx-conformance site published --out pages
      - run: .github/results-branch push published
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: actions/upload-pages-artifact@v5
        with:
          path: pages

  deploy:
    needs: publish
    if: ${{ !cancelled() && needs.publish.result == 'success' }}
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
