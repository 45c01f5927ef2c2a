// The CUPTI that is loaded suits the driver. The doubles' folder has those of CUDA 12 and 13.
// REQUIRES: cuda
// RUN: %build
// DEFINE: %{run} = LD_DEBUG=files mapsan %t 2>&1
// DEFINE: %{traced} = FileCheck %s --implicit-check-not="unchecked: the driver's own"
// DEFINE: %{found} = %{traced} --check-prefix
// DEFINE: %{check} = %{traced} --implicit-check-not='calling init: {{.*}}libcupti' --check-prefix
// RUN: env DOUBLE_DRIVER_VERSION=12040 %{run} | %{check}=V12
// RUN: env DOUBLE_DRIVER_VERSION=13000 %{run} | %{check}=V13
// RUN: env DOUBLE_DRIVER_VERSION=14000 %{run} | %{check}=V13
// V12: calling init: {{.*}}libcupti.so.12
// V13: calling init: {{.*}}libcupti.so.13
//
// An older one serves where the driver's own does not.
// RUN: env DOUBLE_DRIVER_VERSION=13000 DOUBLE_BROKEN_CUPTI=13 %{run} | %{found}=V12
//
// RUN: env DOUBLE_DRIVER_VERSION=11080 %{run} | %{check}=V11
// V11: unchecked: the driver's own {{.*}}: the driver is for CUDA 11.8, which is too old for libcupti.so.12
//
// From here on only the driver is on the loader's path.
// RUN: rm -rf %t.d && mkdir -p %t.d/driver %t.d/12/targets/sbsa-linux/lib %t.d/13/extras/CUPTI/lib64
// RUN: cp %lib/tests/cuda/libcuda.so.1 %t.d/driver
// RUN: cp %lib/tests/cuda/libcupti.so.12 %t.d/12/targets/sbsa-linux/lib
// RUN: cp %lib/tests/cuda/libcupti.so.13 %t.d/13/extras/CUPTI/lib64
// RUN: export LD_LIBRARY_PATH=%t.d/driver
// The loader may know a real CUPTI, which does not start on the double and is passed over.
// RUN: env DOUBLE_DRIVER_VERSION=12040 CUDA_HOME=%t.d/13 CONDA_PREFIX=%t.d/12 %{run} | %{found}=IN12
// RUN: env DOUBLE_DRIVER_VERSION=13000 CUDA_HOME=%t.d/12 CUDA_PATH=%t.d/13 %{run} | %{found}=IN13
// IN12: calling init: {{.*}}/12/targets/sbsa-linux/lib/libcupti.so.12
// IN13: calling init: {{.*}}/13/extras/CUPTI/lib64/libcupti.so.13
//
// The rest needs a machine without the real CUPTI of CUDA 12.
// RUN: { /sbin/ldconfig -p; find /usr/local/cuda*/ /opt/cuda/; } > %t.d/installed 2>&1 || true
// RUN: if grep -q libcupti.so.12 %t.d/installed; then exit 0; fi
// RUN: env DOUBLE_DRIVER_VERSION=12040 CUDA_HOME=%t.d/13 %{run} | %{check}=MISSING
// MISSING: unchecked: the driver's own {{.*}}: the driver is for CUDA 12.4 and needs libcupti.so.12, which was not found
// RUN: env DOUBLE_DRIVER_VERSION=12040 DOUBLE_BROKEN_CUPTI=12 CUDA_HOME=%t.d/12 %{run} | %{check}=BROKEN
// BROKEN: calling init: {{.*}}libcupti.so.12
// BROKEN: unchecked: the driver's own {{.*}}CUDA 12.4 and needs libcupti.so.12, but {{.*}}sbsa-linux/lib/libcupti.so.12 does not start
int main(void) {
  int x = 0;
#pragma omp target map(tofrom : x)
  x = 1;
  return x != 1;
}
