// The bundle's cases give the same verdicts on the CPU device and on the doubles of the drivers.
// RUN: %cc -g -O2 -I%S/.. %S/../../gpu/cases.c -o %t
// RUN: %S/cases.sh %t %S/../../gpu/cases.txt %if cuda %{ gpu-only %}
