/* The versions that libdl.c uses, on either architecture. */
GLIBC_2.2.5 {};
GLIBC_2.3.3 {};
GLIBC_2.3.4 {};
GLIBC_2.17 {};
