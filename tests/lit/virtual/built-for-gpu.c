// A program with code for NVIDIA's GPUs, on a machine without one.
// REQUIRES: gcc-since12
// UNSUPPORTED: gcc-without-offloading
// RUN: gcc -w -g -O1 -fopenmp -foffload=nvptx-none -foffload-options=nvptx-none=-misa=sm_80 \
// RUN:   -fcf-protection=none -fno-stack-protector -no-pie -pthread -I%S/.. %S/behaviour.c -o %t
// RUN: env CUDA_VISIBLE_DEVICES= %on_device numbers variables large_variable linked deep_copy
