/* The program's entry point. The toolchain's own would bind to glibc 2.34's __libc_start_main.
 *
 * Each passes on what the ABI leaves at entry: argc and argv on the stack, and the dynamic loader's
 * exit handler in a register. The launcher has no constructors. */
#include "../old_glibc.h"

__asm__(".symver old_start_main,__libc_start_main@" OLD_GLIBC_BASE "\n"
        ".pushsection .text\n"
        ".globl _start\n"
        ".type _start, %function\n"
        "_start:\n"
#if defined(__x86_64__)
        "  xor %ebp, %ebp\n"
        "  lea main(%rip), %rdi\n"
        "  mov (%rsp), %rsi\n"
        "  mov %rdx, %r9\n"
        "  lea 8(%rsp), %rdx\n"
        "  xor %ecx, %ecx\n"
        "  xor %r8d, %r8d\n"
        "  mov %rsp, %rax\n"
        "  and $-16, %rsp\n"
        "  push %rax\n"
        "  push %rax\n"
        "  call old_start_main@PLT\n"
#else
        "  mov x29, #0\n"
        "  mov x5, x0\n"
        "  adr x0, main\n"
        "  ldr x1, [sp]\n"
        "  add x2, sp, #8\n"
        "  mov x3, #0\n"
        "  mov x4, #0\n"
        "  mov x6, sp\n"
        "  bl old_start_main\n"
#endif
        ".popsection");
