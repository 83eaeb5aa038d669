/* The interface between the Cython kernel and its C arithmetic: the block step, the window step and
 * operations on rows. docs/how-it-works/training.md has the equations.
 *
 * The arithmetic is written once, in the *_body.h files, and each build_*.c compiles it for one
 * instruction set. step.c allocates the working memory and detects the processor's features. */
#ifndef JOSE_STEP_H
#define JOSE_STEP_H

#include <stddef.h>
#include <stdint.h>

/* The size of the hash table with which the window step detects repeated rows. */
#define JOSE_STAMPS 1024
/* The most anchors in one block step. */
#define JOSE_ANCHORS 8
/* The distance in floats between rows in working memory. It is an odd number of cache lines, so
 * that the rows fall into different cache sets. */
#define JOSE_STRIDE(dim) (16 * (((size_t)(dim) + 15) / 16 | 1))

/* The rows of one matrix that a block step uses. Each row is read from its source into `copies`,
 * and its new value is written to its target. `scales` has the inverse of each row's length. */
typedef struct {
    const float **sources;
    float **targets;
    float *rates, *scales, *copies;
} JoseRows;

/* One thread's settings and working memory for the block step. Set up with jose_block_open. */
typedef struct {
    int dim;
    int window;          /* if 0, the document is the anchor of each token, with no context */
    int negatives;       /* a multiple of 4 */
    float pair_weight;   /* of one active (positive, negative) pair */
    float negative_rate; /* a negative's learning rate, relative to a positive's */
    float damping;       /* a positive's multiplier is 1 - damping * its score */
    float fading;        /* how fast a pair's weight falls with its distance */
    float *words, *contexts; /* written; contexts is NULL if the window is 0 */
    const float *word_rates, *context_rates;
    /* This thread's private copies of the first `own_rows` rows of each matrix. */
    float *own_words, *own_contexts;
    size_t own_rows;
    int has_prefetchw;   /* caches jose_has_prefetchw(), which is slow */

    /* Every step adds to these. */
    double loss, pairs; /* each pair is weighted by its closeness; see closeness_of */

    /* Private to the step. */
    JoseRows word_rows, context_rows;
    float *zero, *spare, *document, *anchors, *packed, *scores, *weights, *word_weights;
    float *closeness, total_closeness;
    int shape[4]; /* the block shape for which the closeness was computed */
    const float *upcoming[3 * JOSE_ANCHORS]; /* rows of the next step, to be prefetched */
    int unfetched, use_prefetchw;
    void *memory;
} JoseBlock;

/* The arguments of one block step. A row whose rate is 0 is not written. */
typedef struct {
    const int32_t *tokens;
    int positives;             /* the number of tokens */
    int first_anchor, anchors; /* the tokens that are also anchors; up to JOSE_ANCHORS */
    int spacing;               /* the distance between anchors, and each anchor's weight */
    const int32_t *negatives;  /* this step's negatives, followed by the next step's */
    const int32_t *upcoming;   /* up to JOSE_ANCHORS tokens that the next step will need */
    int upcoming_count;
    unsigned upcoming_anchors; /* bit k is set if upcoming[k] may also be an anchor */
    float alpha;               /* the learning rate of words and contexts */
    float margin;
    float document_weight;     /* an anchor is context + document_weight * document */
    float *document;           /* NULL if there is none; document_rate must then be 0 */
    float document_rate;
} JoseBlockArgs;

/* One thread's settings and working memory for the window step. Set up with jose_step_open. */
typedef struct {
    int dim;
    float margin;
    float pair_weight;     /* weight of one active (positive, negative) pair */
    float document_weight; /* the anchor is context + document_weight * document */
    int cosine_negatives;  /* a negative's multiplier is cos(x, anchor), not 1 */

    /* Before each step, the caller fills `rates` and one list of rows, with the positives first
     * and then the negatives. Training uses `rows`. Inference uses `frozen_rows`, which are only
     * read. */
    float **rows;
    const float **frozen_rows;
    float *rates;

    /* Private to the step, except that the caller may pass `zero` as a missing vector. */
    float *zero, *anchor, *descent;
    float *scores, *weights, *scratch;
    /* The distinct rows that have an active pair; see list_moved. */
    const float **moved;
    float *moved_scores, *moved_weights, *moved_steps, *moved_norms;
    int *active, *moved_slots;
    uint32_t tick, stamps[JOSE_STAMPS];
    void *memory;
} JoseStep;

/* Take one window step, and return the hinge loss summed over its pairs. A row whose rate is 0 is
 * not written. If move_words is 0, none of step->rows is written. */
typedef float (*JoseStepFunction)(JoseStep *step, int positives, int negatives, int move_words,
                                  float *context, float context_rate,
                                  float *document, float document_rate);

/* Take a window step in which only the document moves. */
typedef float (*JoseInferFunction)(JoseStep *step, int positives, int negatives,
                                   const float *context, float *document, float document_rate);

/* The functions of one build, that is, of the arithmetic compiled for one instruction set. */
typedef struct {
    const char *name;
    void (*block)(JoseBlock *block, const JoseBlockArgs *args);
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
    void (*scatter_add)(float *totals, const int32_t *pairs, int64_t count, const float *rows,
                        int dim);
} JoseBuild;

/* Allocate room for steps of up to max_rows rows. Returns 0 when memory runs out. */
int jose_step_open(JoseStep *step, int dim, int max_rows);
void jose_step_close(JoseStep *step);
int jose_block_open(JoseBlock *block, int dim, int max_rows);
void jose_block_close(JoseBlock *block);

/* Return one of the builds that this processor can run, fastest first, or NULL after the last. */
const JoseBuild *jose_usable_build(int index);
/* Return whether this processor has the PREFETCHW instruction. Older processors, such as Haswell,
 * ignore the instruction and so would prefetch nothing. */
int jose_has_prefetchw(void);

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define JOSE_X86_64
#elif defined(__aarch64__) || defined(_M_ARM64)
#define JOSE_ARM64
#endif

#include "../../../core/prefetch.h"

/* Prefetch a cache line for writing. If another core has the line, this takes one exchange between
 * the cores, where a read followed by a write takes two. */
#if !defined(JOSE_X86_64)
#define JOSE_PREFETCHW JOSE_PREFETCH
#elif defined(__GNUC__) || defined(__clang__)
#define JOSE_PREFETCHW(address) __asm__ volatile("prefetchw %0" : : "m"(*(address)))
#else
#include <intrin.h>
#define JOSE_PREFETCHW(address) _m_prefetchw(address)
#endif

static inline void jose_prefetchw_row(const float *row, int dim)
{
    for (int i = 0; i < dim; i += 16) JOSE_PREFETCHW(row + i);
    JOSE_PREFETCHW(row + dim - 1);
}

static inline void jose_prefetch_row(const float *row, int dim)
{
    for (int i = 0; i < dim; i += 16) JOSE_PREFETCH(row + i);
    JOSE_PREFETCH(row + dim - 1);
}

#endif
