# As .github/workflows/mapsan.yml, for a runner that has mapsan and the project's toolchain installed.
name: mapsan
on: [push, pull_request]
permissions:
  contents: read
  security-events: write
jobs:
  check:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - run: cmake -S . -B build && cmake --build build
      - run: ctest --test-dir build --output-on-failure
      - if: ${{ !cancelled() }}
        run: mapsan report --strict --require-exact --baseline=mapsan-baseline.json --sarif=mapsan.sarif build/mapsan/*.json
      - if: ${{ !cancelled() }}
        uses: github/codeql-action/upload-sarif@v3
        with:
          sarif_file: mapsan.sarif
