/* The spherical margin step, and the choice of its instruction set. */
#ifndef JOSE_STEP_H
#define JOSE_STEP_H

#include <stddef.h>
#include <stdint.h>

#define JOSE_STAMPS 1024

/* One thread's settings and working memory. Set up with jose_step_open. */
typedef struct {
    int dim;
    float margin;
    float pair_weight;     /* weight of one active (positive, negative) pair */
    float document_weight; /* the anchor is context + document_weight * document */
    int cosine_negatives;  /* a negative's multiplier is cos(x, anchor), not 1 */

    /* The caller fills the rates and one list of rows before each step: positives first, then
     * negatives. A training step writes to `rows`; an inferring step only reads `frozen_rows`. */
    float **rows;
    const float **frozen_rows;
    float *rates;

    /* Private to the step. */
    float *zero, *anchor, *pull;
    float *scores, *weights, *lengths;
    const float **moved;
    float *moved_scores, *moved_weights, *moved_lengths, *moved_norms;
    int *active, *moved_slots;
    uint32_t tick, stamps[JOSE_STAMPS];
    void *memory;
} JoseStep;

/* Take one step and return the hinge loss summed over its pairs.
 * A rate of 0 leaves a row unwritten; move_words = 0 does so for all of step->rows. */
typedef float (*JoseStepFunction)(JoseStep *step, int positives, int negatives, int move_words,
                                  float *context, float context_rate,
                                  float *document, float document_rate);

/* The same step, in which only the document moves. */
typedef float (*JoseInferFunction)(JoseStep *step, int positives, int negatives,
                                   const float *context, float *document, float document_rate);

/* sum += weight * row */
typedef void (*JoseAddFunction)(float *sum, const float *row, float weight, int dim);

typedef struct {
    const char *name;
    JoseStepFunction step;
    JoseInferFunction infer;
    JoseAddFunction add;
} JoseBuild;

/* Allocate room for steps of up to max_rows rows. Returns 0 when memory runs out. */
int jose_step_open(JoseStep *step, int dim, int max_rows);
void jose_step_close(JoseStep *step);

/* The builds that this processor can run, fastest first; NULL past the last. */
const JoseBuild *jose_usable_build(int index);

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define JOSE_X86_64
#elif defined(__aarch64__) || defined(_M_ARM64)
#define JOSE_ARM64
#endif

#if defined(__GNUC__) || defined(__clang__)
#define JOSE_PREFETCH(address) __builtin_prefetch(address)
#elif defined(JOSE_X86_64)
#include <xmmintrin.h>
#define JOSE_PREFETCH(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define JOSE_PREFETCH(address) ((void)(address))
#endif

static inline void jose_prefetch_row(const float *row, int dim)
{
    for (int i = 0; i < dim; i += 16) JOSE_PREFETCH(row + i);
    JOSE_PREFETCH(row + dim - 1);
}

#endif
