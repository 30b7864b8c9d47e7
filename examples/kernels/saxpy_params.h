#pragma once

/* y = a * x + y */
typedef struct saxpy_params {
  const float *x;
  float *y;
  float a;
  int count;
} saxpy_params;
