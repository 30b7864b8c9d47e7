/* Writes one code object of a bundle to stdout, by the comgr calls that HIP makes for a module.
 * Usage: unbundle LIBRARY BUNDLE ENTRY */
#include <amd_comgr.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define CALL(name, ...)                                                              \
  if (((__typeof__(amd_comgr_##name) *)dlsym(comgr, "amd_comgr_" #name))(__VA_ARGS__)) \
  return fprintf(stderr, #name " failed\n"), 1

int main(int argc, char **argv) {
  void *comgr = dlopen(argv[1], RTLD_NOW);
  if (!comgr) return fprintf(stderr, "%s\n", dlerror()), 1;
  static char bytes[1 << 26];
  if (!fread(bytes, 1, sizeof bytes, fopen(argv[2], "rb"))) return 1;
  size_t size = ((unsigned *)bytes)[2]; /* HIP takes the size from the header. */

  amd_comgr_data_t bundle, code;
  amd_comgr_data_set_t in, out;
  amd_comgr_action_info_t action;
  CALL(create_data_set, &in);
  CALL(create_data_set, &out);
  CALL(create_data, AMD_COMGR_DATA_KIND_OBJ_BUNDLE, &bundle);
  CALL(set_data, bundle, size, bytes);
  CALL(set_data_name, bundle, "hipfatbin");
  CALL(data_set_add, in, bundle);
  CALL(create_action_info, &action);
  CALL(action_info_set_bundle_entry_ids, action, (const char **)&argv[3], 1);
  CALL(do_action, AMD_COMGR_ACTION_UNBUNDLE, action, in, out);
  CALL(action_data_get_data, out, AMD_COMGR_DATA_KIND_EXECUTABLE, 0, &code);
  CALL(get_data, code, &size, NULL);
  char *unpacked = malloc(size);
  CALL(get_data, code, &size, unpacked);
  return fwrite(unpacked, 1, size, stdout) != size;
}
