/* Keeps a shared library's needs at glibc 2.17, whichever glibc built it.
 *
 * Pass it with -include. It includes nothing, so a file's own feature macros still count. Where
 * the code calls dl* functions, link to link_stub/libdl.c too. Of the pthread functions, keep to
 * those that libc has always had, such as the mutexes. */
#ifndef GPU_SANDBOX_OLD_GLIBC_H
#define GPU_SANDBOX_OLD_GLIBC_H

/* Each glibc release adds checked variants that older ones lack. */
#undef _FORTIFY_SOURCE

#if defined(__x86_64__)
#define OLD_GLIBC_BASE "GLIBC_2.2.5"
#define OLD_GLIBC_SINCE(version) "GLIBC_" version
#define OLD_GLIBC_FSTATAT 262
#elif defined(__aarch64__)
#define OLD_GLIBC_BASE "GLIBC_2.17"
#define OLD_GLIBC_SINCE(version) "GLIBC_2.17"
#define OLD_GLIBC_FSTATAT 79
#else
#error "Sandboxes are built for x86-64 and aarch64 Linux only."
#endif

#ifndef __ASSEMBLER__

#define OLD_GLIBC_BIND(name, target, version) __asm__(".symver " #name "," #target "@" version);
#if defined(OLD_GLIBC_DL) /* By link_stub/libdl.c. */
#elif defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define OLD_GLIBC_DL(name, version) /* The sanitizer has its own, without versions. */
#else
#define OLD_GLIBC_DL(name, version) OLD_GLIBC_BIND(name, name, version)
#endif

/* These got a new default version when 2.34 moved them into libc. */
OLD_GLIBC_DL(dladdr, OLD_GLIBC_BASE)
OLD_GLIBC_DL(dlclose, OLD_GLIBC_BASE)
OLD_GLIBC_DL(dlerror, OLD_GLIBC_BASE)
OLD_GLIBC_DL(dlopen, OLD_GLIBC_BASE)
OLD_GLIBC_DL(dlsym, OLD_GLIBC_BASE)
OLD_GLIBC_DL(dlvsym, OLD_GLIBC_BASE)
OLD_GLIBC_DL(dladdr1, OLD_GLIBC_SINCE("2.3.3"))
OLD_GLIBC_DL(dlinfo, OLD_GLIBC_SINCE("2.3.3"))
OLD_GLIBC_DL(dlmopen, OLD_GLIBC_SINCE("2.3.4"))

/* Newer headers redirect these: to fcntl64 since 2.28, to C23 variants since 2.38. */
OLD_GLIBC_BIND(fcntl64, fcntl, OLD_GLIBC_BASE)
OLD_GLIBC_BIND(__isoc23_strtoimax, strtoimax, OLD_GLIBC_BASE)
OLD_GLIBC_BIND(__isoc23_strtol, strtol, OLD_GLIBC_BASE)
OLD_GLIBC_BIND(__isoc23_strtoll, strtoll, OLD_GLIBC_BASE)
OLD_GLIBC_BIND(__isoc23_strtoul, strtoul, OLD_GLIBC_BASE)
OLD_GLIBC_BIND(__isoc23_strtoull, strtoull, OLD_GLIBC_BASE)
OLD_GLIBC_BIND(__isoc23_strtoumax, strtoumax, OLD_GLIBC_BASE)
OLD_GLIBC_BIND(__isoc23_fscanf, __isoc99_fscanf, OLD_GLIBC_SINCE("2.7"))
OLD_GLIBC_BIND(__isoc23_sscanf, __isoc99_sscanf, OLD_GLIBC_SINCE("2.7"))
OLD_GLIBC_BIND(__isoc23_vsscanf, __isoc99_vsscanf, OLD_GLIBC_SINCE("2.7"))

/* The stat family became symbols in 2.33, the release that added this header. So each object gets
 * local ones that ask the kernel, whose structure is glibc's on both architectures. */
#if defined(__has_include)
#if __has_include(<bits/struct_stat.h>)
long old_glibc_syscall(long number, ...) __asm__("syscall");
#define OLD_GLIBC_DEFINE(name, parameters, ...)                                \
  __attribute__((used)) static int old_glibc_##name parameters __asm__(#name); \
  static int old_glibc_##name parameters {                                     \
    return (int)old_glibc_syscall(OLD_GLIBC_FSTATAT, __VA_ARGS__);             \
  }
#define OLD_GLIBC_STAT(name, ...) \
  OLD_GLIBC_DEFINE(name, __VA_ARGS__) OLD_GLIBC_DEFINE(name##64, __VA_ARGS__)

/* -100 is AT_FDCWD, 0x100 is AT_SYMLINK_NOFOLLOW and 0x1000 is AT_EMPTY_PATH. */
OLD_GLIBC_STAT(stat, (const char *path, void *out), -100L, path, out, 0L)
OLD_GLIBC_STAT(lstat, (const char *path, void *out), -100L, path, out, 0x100L)
OLD_GLIBC_STAT(fstat, (int fd, void *out), (long)fd, "", out, 0x1000L)
OLD_GLIBC_STAT(fstatat, (int fd, const char *path, void *out, int flags), (long)fd, path, out,
               (long)flags)
#endif
#endif

#endif /* __ASSEMBLER__ */
#endif
