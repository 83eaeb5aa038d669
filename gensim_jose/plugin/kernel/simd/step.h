/* The spherical margin steps, sums of rows, and the choice of their instruction set. */
#ifndef JOSE_STEP_H
#define JOSE_STEP_H

#include <stddef.h>
#include <stdint.h>

#define JOSE_STAMPS 1024
#define JOSE_ANCHORS 8
/* Floats between rows in working memory: whole cache lines, and an odd number of them, so that
 * the rows fall into different sets of the cache. */
#define JOSE_STRIDE(dim) (16 * (((size_t)(dim) + 15) / 16 | 1))

/* Rows of one matrix that a block step uses. */
typedef struct {
    const float **sources;
    float **targets;
    float *rates, *scales, *copies;
} JoseRows;

/* One thread's settings and working memory for the block step. Set up with jose_block_open. */
typedef struct {
    int dim;
    int window;          /* with 0, the anchor is the document alone, against the token itself */
    int negatives;       /* a multiple of 4 */
    float pair_weight;   /* of one active (positive, negative) pair */
    float negative_rate; /* a negative's learning rate, relative to a positive's */
    float damping;       /* a positive's multiplier is 1 - damping * its score */
    float fading;        /* how fast a pair's weight falls with its distance */
    float *words, *contexts; /* written; contexts is NULL if the window is 0 */
    const float *word_rates, *context_rates;
    /* The first `own_rows` of each matrix are used in these copies, which only this thread has. */
    float *own_words, *own_contexts;
    size_t own_rows;
    int can_claim;       /* from jose_can_claim, which is too slow to ask for each call */

    /* Every step adds to these. */
    double loss, pairs; /* a pair counts by its closeness */

    /* Private to the step. */
    JoseRows word_rows, context_rows;
    float *zero, *spare, *document, *anchors, *packed, *scores, *weights, *word_weights;
    float *closeness, total_closeness;
    int shape[4]; /* of the block that those two are for */
    const float *upcoming[3 * JOSE_ANCHORS];
    int unfetched, claims;
    void *memory;
} JoseBlock;

/* What one block step is taken on. A rate of 0 leaves a row unwritten. */
typedef struct {
    const int32_t *tokens;
    int positives;             /* how many tokens */
    int first_anchor, anchors; /* up to JOSE_ANCHORS of them are contexts too */
    int spacing;               /* tokens from one anchor to the next, and so an anchor's weight */
    const int32_t *negatives;  /* this step's, followed by the next step's */
    const int32_t *upcoming;   /* up to JOSE_ANCHORS tokens that the next step will need */
    int upcoming_count;
    unsigned upcoming_anchors; /* a bit for each of those whose context it may need too */
    float alpha;               /* for words and contexts */
    float margin;
    float document_weight;     /* an anchor is context + document_weight * document */
    float *document;           /* NULL for none, with a rate of 0 */
    float document_rate;
} JoseTurn;

/* One thread's settings and working memory for the window step. Set up with jose_step_open. */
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

typedef struct {
    const char *name;
    void (*block)(JoseBlock *block, const JoseTurn *turn);
    JoseStepFunction step;
    JoseInferFunction infer;
    /* total += weight * row */
    void (*add)(float *total, const float *row, float weight, int dim);
    float (*dot)(const float *x, const float *y, int dim);
    /* to = factor * row */
    void (*scale)(float *to, const float *row, float factor, int dim);
    /* total = the sum over k of weights[k] * matrix[rows[k]] */
    void (*sum_rows)(float *total, const float *matrix, const int32_t *rows, const float *weights,
                     int64_t count, int dim);
    /* totals[pairs[2k]] += rows[pairs[2k + 1]], for each k */
    void (*spread)(float *totals, const int32_t *pairs, int64_t count, const float *rows, int dim);
} JoseBuild;

/* Allocate room for steps of up to max_rows rows. Returns 0 when memory runs out. */
int jose_step_open(JoseStep *step, int dim, int max_rows);
void jose_step_close(JoseStep *step);
int jose_block_open(JoseBlock *block, int dim, int max_rows);
void jose_block_close(JoseBlock *block);

/* The builds that this processor can run, fastest first; NULL past the last. */
const JoseBuild *jose_usable_build(int index);
/* Whether this processor has JOSE_CLAIM. Haswell would ignore it, and so fetch nothing. */
int jose_can_claim(void);

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define JOSE_X86_64
#elif defined(__aarch64__) || defined(_M_ARM64)
#define JOSE_ARM64
#endif

#include "../../../core/prefetch.h"

/* Fetch a line in order to write it. Another core's copy then costs one exchange, and not two. */
#if !defined(JOSE_X86_64)
#define JOSE_CLAIM JOSE_PREFETCH
#elif defined(__GNUC__) || defined(__clang__)
#define JOSE_CLAIM(address) __asm__ volatile("prefetchw %0" : : "m"(*(address)))
#else
#include <intrin.h>
#define JOSE_CLAIM(address) _m_prefetchw(address)
#endif

static inline void jose_claim_row(const float *row, int dim)
{
    for (int i = 0; i < dim; i += 16) JOSE_CLAIM(row + i);
    JOSE_CLAIM(row + dim - 1);
}

static inline void jose_prefetch_row(const float *row, int dim)
{
    for (int i = 0; i < dim; i += 16) JOSE_PREFETCH(row + i);
    JOSE_PREFETCH(row + dim - 1);
}

#endif
