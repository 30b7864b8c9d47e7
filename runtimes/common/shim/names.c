/* Library names: stems, versions, families and the user's exceptions. */
#include "shim.h"

#include <fnmatch.h>
#include <stdlib.h>

/* The length of `base` before its ".so" or ".so.1.2". */
static size_t stem_length(const char *base) {
  for (const char *at = base; (at = strstr(at, ".so")); at++) {
    if (at[3] == '\0' || at[3] == '.') return (size_t)(at - base);
  }
  return strlen(base);
}

/* ".13.0" for "libx.so.13.0", and "" for "libx.so". */
static const char *version_of(const char *name) {
  const char *base = base_name(name), *rest = base + stem_length(base);
  return *rest ? rest + strlen(".so") : rest;
}

void shim_stem(char stem[NAME_MAX + 1], const char *name) {
  const char *base = base_name(name);
  size_t length = stem_length(base);
  if (length > NAME_MAX) length = NAME_MAX;
  memcpy(stem, base, length);
  stem[length] = '\0';
}

static bool stem_matches(const char *pattern, const char *name) {
  char stem[NAME_MAX + 1];
  shim_stem(stem, name);
  return fnmatch(pattern, stem, 0) == 0;
}

bool shim_same_stem(const char *one, const char *other) {
  one = base_name(one);
  other = base_name(other);
  size_t length = stem_length(one);
  return length == stem_length(other) && memcmp(one, other, length) == 0;
}

/* True if both versions are numbers and one is the other with more parts. */
bool shim_versions_agree(const char *one, const char *other) {
  const char *a = version_of(one), *b = version_of(other);
  if (strcmp(a, b) == 0) return true;
  if (a[strspn(a, ".0123456789")] || b[strspn(b, ".0123456789")]) return false;
  while (*a && *a == *b) a++, b++;
  return (!*a && *b == '.') || (!*b && *a == '.');
}

const struct shim_family *shim_family_of(const char *name) {
  for (const struct shim_family *family = shim_families; family->pattern; family++) {
    if (stem_matches(family->pattern, name)) return family;
  }
  return NULL;
}

const struct shim_load *shim_load_of(const char *caller, const char *name) {
  for (const struct shim_load *load = shim_loads; load->caller; load++) {
    if (stem_matches(load->caller, caller) && stem_matches(load->pattern, name)) return load;
  }
  return NULL;
}

bool shim_is_driver(const char *name) {
  for (const char *const *pattern = shim_driver; *pattern; pattern++) {
    if (stem_matches(*pattern, name)) return true;
  }
  return false;
}

/* Read on each request, so that a program can set it after a refusal and try again. */
bool shim_is_allowed(const char *name) {
  const char *list = secure_getenv("GPU_SANDBOX_ALLOW");
  while (list && *list) {
    char item[PATH_MAX], pattern[NAME_MAX + 1];
    size_t length = strcspn(list, ",:; \t\r\n");
    if (length && length < sizeof item) {
      memcpy(item, list, length);
      item[length] = '\0';
      shim_stem(pattern, item);
      if (stem_matches(pattern, name)) return true;
    }
    list += length ? length : 1;
  }
  return false;
}
