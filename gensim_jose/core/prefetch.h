/* Ask the processor to fetch a cache line that will soon be read. */
#ifndef JOSE_PREFETCH

#if defined(__GNUC__) || defined(__clang__)
#define JOSE_PREFETCH(address) __builtin_prefetch(address)
#elif defined(_M_X64) && !defined(_M_ARM64EC)
#include <xmmintrin.h>
#define JOSE_PREFETCH(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define JOSE_PREFETCH(address) ((void)(address))
#endif

#endif
