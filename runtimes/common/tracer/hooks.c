/* Points a library's exported functions at hooks. No file is changed. */
#include "tracer.h"

/* Each hook starts with a copy of `hook_code`, which goes to `enter_hook` with the hook's address.
 * That saves the registers that hold arguments, calls the observer, and jumps to the function. The
 * stack is then as the caller left it, so dlopen, dlsym and unwinders see the true caller. */
extern const unsigned char hook_code[16] __attribute__((visibility("hidden")));
extern void enter_hook(void) __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n"
        ".globl hook_code, enter_hook\n"
        ".hidden hook_code, enter_hook\n"
        ".balign 16\n"
        "hook_code:\n"
#if defined(__x86_64__)
        "1: lea 1b(%rip), %r11\n"
        "  jmp *16(%r11)\n"
        ".balign 16\n"
        "enter_hook:\n"
        "  .irp name, r11, rax, r10, r9, r8, rcx, rdx, rsi, rdi\n"
        "  push %\\name\n"
        "  .endr\n"
        "  sub $128, %rsp\n"
        "  .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
        "  movups %xmm\\n, 16*\\n(%rsp)\n"
        "  .endr\n"
        "  mov %r11, %rdi\n"
        "  lea 128(%rsp), %rsi\n"
        "  mov 200(%rsp), %rdx\n"
        "  call *24(%r11)\n"
        "  .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
        "  movups 16*\\n(%rsp), %xmm\\n\n"
        "  .endr\n"
        "  add $128, %rsp\n"
        "  .irp name, rdi, rsi, rdx, rcx, r8, r9, r10, rax, r11\n"
        "  pop %\\name\n"
        "  .endr\n"
        "  jmp *32(%r11)\n"
#else
        "1: adr x16, 1b\n"
        "  ldr x17, [x16, #16]\n"
        "  br x17\n"
        ".balign 16\n"
        "enter_hook:\n"
        "  hint #34\n" /* bti c */
        "  sub sp, sp, #224\n"
        "  .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
        "  str x\\n, [sp, #8*\\n]\n"
        "  str q\\n, [sp, #96+16*\\n]\n"
        "  .endr\n"
        "  stp x8, x16, [sp, #64]\n"
        "  str x30, [sp, #80]\n"
        "  mov x0, x16\n"
        "  mov x1, sp\n"
        "  mov x2, x30\n"
        "  ldr x17, [x16, #24]\n"
        "  blr x17\n"
        "  .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
        "  ldr x\\n, [sp, #8*\\n]\n"
        "  ldr q\\n, [sp, #96+16*\\n]\n"
        "  .endr\n"
        "  ldp x8, x16, [sp, #64]\n"
        "  ldr x30, [sp, #80]\n"
        "  add sp, sp, #224\n"
        "  ldr x17, [x16, #32]\n"
        "  br x17\n"
#endif
        ".popsection");

/* The hooks of one library. They stay when it is closed. */
static struct block {
  const struct block *next;
  size_t count;
  struct hook hooks[];
} *blocks;

uintptr_t unhooked(uintptr_t address) {
  for (const struct block *at = __atomic_load_n(&blocks, __ATOMIC_ACQUIRE); at; at = at->next) {
    size_t index = (address - (uintptr_t)at->hooks) / sizeof(struct hook);
    if (index < at->count) return at->hooks[index].function;
  }
  return address;
}

/* Only a hash table tells. */
size_t count_symbols(const object *loaded) {
  const uint32_t *old = table_of(loaded, DT_HASH), *table = table_of(loaded, DT_GNU_HASH);
  if (!table) return old ? old[1] : 0;
  const uint32_t first = table[1], *buckets = table + 4 + 2 * table[2], *chain = buckets + table[0];
  size_t last = 0;
  for (const uint32_t *at = buckets; at < chain; at++) last = *at > last ? *at : last;
  if (last < first) return first;
  while (!(chain[last - first] & 1)) last++;
  return last + 1;
}

static bool protect(const void *start, size_t size, int protection) {
  uintptr_t page = (uintptr_t)start & -(uintptr_t)getauxval(AT_PAGESZ);
  return mprotect((void *)page, (uintptr_t)start + size - page, protection) == 0;
}

bool hook_functions(const object *loaded, chooser *choose, const void *context) {
  Elf64_Sym *symbols = (Elf64_Sym *)table_of(loaded, DT_SYMTAB);
  const Elf64_Phdr *segment = segment_at(loaded, PT_LOAD, (uintptr_t)symbols);
  const char *strings = table_of(loaded, DT_STRTAB);
  size_t count = count_symbols(loaded), size = sizeof(struct block) + count * sizeof(struct hook);
  struct block *block = new_pages(size);
  if (!segment || !block) return false;
  for (size_t i = 0; i < count; i++) {
    struct hook hook = {.enter = enter_hook, .function = loaded->dlpi_addr + symbols[i].st_value};
    if (!is_exported(&symbols[i]) || !is_function(&symbols[i])) continue;
    memcpy(hook.code, hook_code, sizeof hook.code);
    choose(strings + symbols[i].st_name, &hook, context);
    if (hook.observe) block->hooks[i] = hook;
  }
  block->next = blocks;
  block->count = count;
  __builtin___clear_cache((char *)block, (char *)block + size);
  if (!protect(block, size, PROT_READ | PROT_EXEC)) return false;
  __atomic_store_n(&blocks, block, __ATOMIC_RELEASE);

  if (!protect(symbols, count * sizeof *symbols, PROT_READ | PROT_WRITE)) return false;
  for (size_t i = 0; i < count; i++) {
    const struct hook *hook = &block->hooks[i];
    if (hook->observe) symbols[i].st_value = (uintptr_t)hook - loaded->dlpi_addr;
  }
  return protect(symbols, count * sizeof *symbols, protection_in(segment));
}
