/* The steps' working memory, and which builds this processor can run. */
#include "step.h"

#include <stdlib.h>
#include <string.h>

extern const JoseBuild jose_portable, jose_avx2, jose_avx512, jose_neon;

/* A cache line, and the widest vector. */
#define ALIGNMENT 64

/* Whole lines, with one to spare: the step reads and writes a vector past the last item. */
static size_t padded(size_t bytes) { return (bytes / ALIGNMENT + 2) * ALIGNMENT; }

static void *take(char **next, size_t bytes)
{
    *next += bytes;
    return *next - bytes;
}

static char *first_line(void *memory) { return (char *)memory + (ALIGNMENT - (uintptr_t)memory % ALIGNMENT); }

int jose_step_open(JoseStep *s, int dim, int max_rows)
{
    const size_t row = padded((size_t)dim * sizeof(float));
    const size_t numbers = padded((size_t)max_rows * sizeof(float));
    const size_t pointers = padded((size_t)max_rows * sizeof(float *));
    memset(s, 0, sizeof *s);
    s->memory = calloc(3 * row + 10 * numbers + 3 * pointers + ALIGNMENT, 1);
    if (!s->memory) return 0;
    char *next = first_line(s->memory);
    s->dim = dim;
    s->zero = take(&next, row);
    s->anchor = take(&next, row);
    s->pull = take(&next, row);
    s->rows = take(&next, pointers);
    s->frozen_rows = take(&next, pointers);
    s->moved = take(&next, pointers);
    s->rates = take(&next, numbers);
    s->scores = take(&next, numbers);
    s->weights = take(&next, numbers);
    s->lengths = take(&next, numbers);
    s->moved_scores = take(&next, numbers);
    s->moved_weights = take(&next, numbers);
    s->moved_lengths = take(&next, numbers);
    s->moved_norms = take(&next, numbers);
    s->active = take(&next, numbers);
    s->moved_slots = take(&next, numbers);
    return 1;
}

void jose_step_close(JoseStep *s)
{
    free(s->memory);
    s->memory = NULL;
}

static size_t size_of_rows(size_t count, size_t row)
{
    return 2 * padded(count * sizeof(float *)) + 2 * padded(count * sizeof(float)) + count * row;
}

static void take_rows(JoseRows *rows, char **next, size_t count, size_t row)
{
    rows->sources = take(next, padded(count * sizeof(float *)));
    rows->targets = take(next, padded(count * sizeof(float *)));
    rows->rates = take(next, padded(count * sizeof(float)));
    rows->scales = take(next, padded(count * sizeof(float)));
    rows->copies = take(next, count * row);
}

int jose_block_open(JoseBlock *b, int dim, int max_rows)
{
    const size_t count = ((size_t)max_rows + 3) / 4 * 4, row = JOSE_STRIDE(dim) * sizeof(float);
    const size_t pairs = padded(count * JOSE_ANCHORS * sizeof(float));
    const size_t lists = size_of_rows(count, row) + size_of_rows(JOSE_ANCHORS, row);
    memset(b, 0, sizeof *b);
    b->memory = calloc(lists + (3 + 2 * JOSE_ANCHORS) * row + 4 * pairs + ALIGNMENT, 1);
    if (!b->memory) return 0;
    char *next = first_line(b->memory);
    b->dim = dim;
    take_rows(&b->word_rows, &next, count, row);
    take_rows(&b->context_rows, &next, JOSE_ANCHORS, row);
    b->zero = take(&next, row);
    b->spare = take(&next, row);
    b->document = take(&next, row);
    b->anchors = take(&next, JOSE_ANCHORS * row);
    b->packed = take(&next, JOSE_ANCHORS * row);
    b->scores = take(&next, pairs);
    b->weights = take(&next, pairs);
    b->word_weights = take(&next, pairs);
    b->closeness = take(&next, pairs);
    /* With a window of 0, the contexts stay like this. */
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
static unsigned saved_state(void) { return (unsigned)_xgetbv(0); }
#else
#include <cpuid.h>
static void cpuid(int leaf, unsigned *r) { __cpuid_count(leaf, 0, r[0], r[1], r[2], r[3]); }
static unsigned saved_state(void)
{
    unsigned low, high;
    __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#endif

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* The processor must have the instructions, and the system must save their registers. */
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
    if (!has_all(registers[1], AVX2) || !has_all(saved_state(), YMM_STATE)) return 128;
    return has_all(registers[1], AVX512F) && has_all(saved_state(), ZMM_STATE) ? 512 : 256;
}

int jose_can_claim(void)
{
    enum { PREFETCHW = 1 << 8 };
    unsigned registers[4];
    cpuid((int)0x80000001, registers);
    return has_all(registers[2], PREFETCHW);
}
#else
int jose_can_claim(void) { return 0; }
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
