/* A fake libcuda.so.1, new enough for any sandbox, that finds no GPU. */
int cuDriverGetVersion(int *version) {
  *version = 99000;
  return 0;
}

int cuInit(unsigned flags) {
  (void)flags;
  return 100;
}
