// Fifty tracers that are no longer kept on the device, but are still updated there.
#define TEN(each, family)                                                                         \
  each(family##0) each(family##1) each(family##2) each(family##3) each(family##4) each(family##5) \
      each(family##6) each(family##7) each(family##8) each(family##9)
#define DIRECTIVE(text) _Pragma(#text)
#define REFRESH(tracer)   \
  double tracer[8] = {0}; \
  DIRECTIVE(omp target update to(tracer))

void refresh_tracers(void) {
  TEN(REFRESH, salt)
  TEN(REFRESH, heat)
  TEN(REFRESH, oxygen)
  TEN(REFRESH, carbon)
  TEN(REFRESH, silt)
}
