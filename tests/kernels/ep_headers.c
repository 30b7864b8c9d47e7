#include <nccl_ep.h>

/* EP's headers come with those of the NCCL that it needs. */
int main(void) { return NCCL_VERSION_CODE == NCCL_VERSION(2, 30, 7) ? 0 : 1; }
