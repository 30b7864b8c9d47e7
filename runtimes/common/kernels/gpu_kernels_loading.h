/* Private: what loading an image takes for any vendor. */
#ifndef GPU_KERNELS_LOADING_H
#define GPU_KERNELS_LOADING_H

#include <dlfcn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "gpu_kernel_images.h"

/* The caller's buffer for an error. */
struct message {
  char *text;
  size_t size;
};

/* A function's name, and the address of the pointer that is to hold it. */
struct function {
  const char *name;
  void *slot;
};

/* Appends to the message and returns false. */
__attribute__((format(printf, 2, 3))) static inline bool say(struct message *message,
                                                             const char *format, ...) {
  if (!message->size) return false;
  size_t used = strlen(message->text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message->text + used, message->size - used, format, arguments);
  va_end(arguments);
  return false;
}

static inline void say_images(struct message *message, const gpu_kernels *kernels) {
  for (size_t i = 0; i < kernels->count; i++) {
    say(message, "%s %s", i ? "," : "", kernels->private_images[i].name);
  }
}

static inline void clear_message(struct message *message) {
  if (message->size) message->text[0] = 0;
}

static inline struct message start_message(const gpu_kernels *kernels, char *text, size_t size) {
  struct message message = {text, text ? size : 0};
  clear_message(&message);
  say(&message, "%s: ", kernels->name);
  return message;
}

/* Fills the slots. Returns the name of the first function that the library lacks, or NULL. */
static inline const char *bind_functions(void *library, const struct function *functions,
                                         size_t count) {
  for (size_t i = 0; i < count; i++) {
    void *address = dlsym(library, functions[i].name);
    if (!address) return functions[i].name;
    memcpy(functions[i].slot, &address, sizeof address);
  }
  return NULL;
}

#endif
