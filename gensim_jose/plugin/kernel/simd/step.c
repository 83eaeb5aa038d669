/* Allocation of the steps' working memory, and detection of the builds that this processor can
 * run. */
#include "step.h"

#include <stdlib.h>
#include <string.h>

extern const JoseBuild jose_portable, jose_avx2, jose_avx512, jose_neon;

/* The size in bytes of a cache line, and of the widest SIMD vector. */
#define ALIGNMENT 64

/* Round a size up to whole cache lines, with at least one line to spare, because the steps read and
 * write up to one SIMD vector beyond the last item. */
static size_t padded(size_t bytes) { return (bytes / ALIGNMENT + 2) * ALIGNMENT; }

/* Return the next `bytes` of a buffer, and advance `next` past them. */
static void *carve(char **next, size_t bytes)
{
    *next += bytes;
    return *next - bytes;
}

static char *align_to_cache_line(void *memory)
{
    return (char *)memory + (ALIGNMENT - (uintptr_t)memory % ALIGNMENT);
}

int jose_step_open(JoseStep *s, int dim, int max_rows)
{
    const size_t row_bytes = padded((size_t)dim * sizeof(float));
    const size_t number_bytes = padded((size_t)max_rows * sizeof(float));
    const size_t pointer_bytes = padded((size_t)max_rows * sizeof(float *));
    memset(s, 0, sizeof *s);
    s->memory = calloc(3 * row_bytes + 10 * number_bytes + 3 * pointer_bytes + ALIGNMENT, 1);
    if (!s->memory) return 0;
    char *next = align_to_cache_line(s->memory);
    s->dim = dim;
    s->zero = carve(&next, row_bytes);
    s->anchor = carve(&next, row_bytes);
    s->descent = carve(&next, row_bytes);
    s->rows = carve(&next, pointer_bytes);
    s->frozen_rows = carve(&next, pointer_bytes);
    s->moved = carve(&next, pointer_bytes);
    s->rates = carve(&next, number_bytes);
    s->scores = carve(&next, number_bytes);
    s->weights = carve(&next, number_bytes);
    s->scratch = carve(&next, number_bytes);
    s->moved_scores = carve(&next, number_bytes);
    s->moved_weights = carve(&next, number_bytes);
    s->moved_steps = carve(&next, number_bytes);
    s->moved_norms = carve(&next, number_bytes);
    s->active = carve(&next, number_bytes);
    s->moved_slots = carve(&next, number_bytes);
    return 1;
}

void jose_step_close(JoseStep *s)
{
    free(s->memory);
    s->memory = NULL;
}

static size_t size_of_rows(size_t count, size_t row_bytes)
{
    return 2 * padded(count * sizeof(float *)) + 2 * padded(count * sizeof(float)) +
        count * row_bytes;
}

static void carve_rows(JoseRows *rows, char **next, size_t count, size_t row_bytes)
{
    rows->sources = carve(next, padded(count * sizeof(float *)));
    rows->targets = carve(next, padded(count * sizeof(float *)));
    rows->rates = carve(next, padded(count * sizeof(float)));
    rows->scales = carve(next, padded(count * sizeof(float)));
    rows->copies = carve(next, count * row_bytes);
}

int jose_block_open(JoseBlock *b, int dim, int max_rows)
{
    const size_t count = ((size_t)max_rows + 3) / 4 * 4,
        row_bytes = JOSE_STRIDE(dim) * sizeof(float);
    const size_t pair_bytes = padded(count * JOSE_ANCHORS * sizeof(float));
    const size_t list_bytes =
        size_of_rows(count, row_bytes) + size_of_rows(JOSE_ANCHORS, row_bytes);
    memset(b, 0, sizeof *b);
    b->memory =
        calloc(list_bytes + (3 + 2 * JOSE_ANCHORS) * row_bytes + 4 * pair_bytes + ALIGNMENT, 1);
    if (!b->memory) return 0;
    char *next = align_to_cache_line(b->memory);
    b->dim = dim;
    carve_rows(&b->word_rows, &next, count, row_bytes);
    carve_rows(&b->context_rows, &next, JOSE_ANCHORS, row_bytes);
    b->zero = carve(&next, row_bytes);
    b->spare = carve(&next, row_bytes);
    b->document = carve(&next, row_bytes);
    b->anchors = carve(&next, JOSE_ANCHORS * row_bytes);
    b->packed = carve(&next, JOSE_ANCHORS * row_bytes);
    b->scores = carve(&next, pair_bytes);
    b->weights = carve(&next, pair_bytes);
    b->word_weights = carve(&next, pair_bytes);
    b->closeness = carve(&next, pair_bytes);
    /* With a window of 0 there are no contexts, and the steps never change these entries. */
    for (int j = 0; j < JOSE_ANCHORS; j++) {
        b->context_rows.sources[j] = b->zero;
        b->context_rows.targets[j] = b->spare;
    }
    return 1;
}

void jose_block_close(JoseBlock *b)
{
    free(b->memory);
    b->memory = NULL;
}

#ifdef JOSE_X86_64
#ifdef _MSC_VER
#include <intrin.h>
static void cpuid(int leaf, unsigned *registers) { __cpuidex((int *)registers, leaf, 0); }
static unsigned read_xcr0(void) { return (unsigned)_xgetbv(0); }
#else
#include <cpuid.h>
static void cpuid(int leaf, unsigned *r) { __cpuid_count(leaf, 0, r[0], r[1], r[2], r[3]); }
static unsigned read_xcr0(void)
{
    unsigned low, high;
    __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#endif

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* Return the usable SIMD width. The processor must have the instructions, and the operating system
 * must save their registers on a context switch. */
static int widest_vector_bits(void)
{
    enum { FMA = 1 << 12, POPCNT = 1 << 23, OSXSAVE = 1 << 27, AVX = 1 << 28 };
    enum { AVX2 = 1 << 5, AVX512F = 1 << 16, YMM_STATE = 0x06, ZMM_STATE = 0xE6 };
    unsigned registers[4];
    cpuid(0, registers);
    if (registers[0] < 7) return 128;
    cpuid(1, registers);
    if (!has_all(registers[2], FMA | POPCNT | OSXSAVE | AVX)) return 128;
    cpuid(7, registers);
    if (!has_all(registers[1], AVX2) || !has_all(read_xcr0(), YMM_STATE)) return 128;
    return has_all(registers[1], AVX512F) && has_all(read_xcr0(), ZMM_STATE) ? 512 : 256;
}

int jose_has_prefetchw(void)
{
    enum { PREFETCHW = 1 << 8 };
    unsigned registers[4];
    cpuid((int)0x80000001, registers);
    return has_all(registers[2], PREFETCHW);
}
#else
int jose_has_prefetchw(void) { return 0; }
#endif

const JoseBuild *jose_usable_build(int index)
{
    const JoseBuild *builds[3];
    int count = 0;
#if defined(JOSE_X86_64)
    const int bits = widest_vector_bits();
    if (bits >= 512) builds[count++] = &jose_avx512;
    if (bits >= 256) builds[count++] = &jose_avx2;
#elif defined(JOSE_ARM64)
    builds[count++] = &jose_neon;
#endif
    builds[count++] = &jose_portable;
    return index >= 0 && index < count ? builds[index] : NULL;
}
