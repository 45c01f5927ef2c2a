#pragma once

// GCC's headers include GMP's, which a compiler from conda or Spack does not find. The plugin computes nothing with
// GMP, so these declarations serve where the real header is missing.
// NOLINTBEGIN: the names are GMP's.
struct UnusedNumber {};
using mpz_t = UnusedNumber[1];
using mpz_ptr = UnusedNumber*;
void mpz_init(mpz_t number);
void mpz_clear(mpz_t number);
// NOLINTEND
