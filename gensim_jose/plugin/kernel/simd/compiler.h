/* Macros for forced inlining and loop unrolling, which differ between GCC, Clang and MSVC. */
#ifndef JOSE_COMPILER_H
#define JOSE_COMPILER_H

#if defined(__clang__)
#define INLINE static inline __attribute__((always_inline))
#define UNROLL
#elif defined(__GNUC__)
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 12")
#else
#define INLINE static __forceinline
#define UNROLL
#endif

#endif
