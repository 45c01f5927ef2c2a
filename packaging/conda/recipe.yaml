# rattler-build build --recipe packaging/conda --channel conda-forge
# conda-forge does not have Zydis, so on x86-64 the package carries the one in the folder that MAPSAN_ZYDIS names.
package:
  name: mapsan
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  script:
    file: build.sh
    env:
      MAPSAN_ZYDIS: ${{ env.get("MAPSAN_ZYDIS", default="") }}
  dynamic_linking:
    # The libraries that the package carries are found beside those that need them.
    binary_relocation:
      - lib/mapsan/libmapsan-symbols.so

requirements:
  build:
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - cmake
    - ninja
    - patchelf >=0.18
    - pkg-config
  host:
    - bzip2
    - cli11
    - elfutils
    - fmt
    - libabseil
    - libboost-headers >=1.81
    - liblzma-devel
    - libunwind
    - nlohmann_json
    - xxhash
    - zlib
    - zstd
    - if: x86_64
      then:
        - cuda-cudart-dev_linux-64
        - cuda-crt-dev_linux-64
        - cuda-cupti-dev
        - rocr-runtime
  run:
    - elfutils
    - libunwind
    - __glibc >=2.28
  # Of these only headers are used, or they are linked statically.
  ignore_run_exports:
    from_package:
      - cuda-crt-dev_linux-64
      - cuda-cudart-dev_linux-64
      - cuda-cupti-dev
      - fmt
      - libabseil
      - rocr-runtime
      - xxhash
    by_name:
      - cuda-version
      - libstdcxx

tests:
  - script:
      - mapsan --version
      - mapsan explain stale-host-read

about:
  summary: Finds data-mapping mistakes in OpenMP offload and OpenACC programs
  license: Apache-2.0 WITH LLVM-exception
  license_file: LICENSE
