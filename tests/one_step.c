/* Take one step of the fastest build on numbers from standard input, and print every row.
 * Input: 1 for a block step or 0 for a window step, size, positives, negatives, their row numbers,
 * then 12 word rows, 12 context rows and d. A window step uses the first context. */
#include <stdio.h>
#include <stdlib.h>

#include "step.h"

enum { WORDS = 12, ROWS = 2 * WORDS + 1, MOST = 64 };

static int dim, positives, negatives;
static int32_t chosen[MOST];
static float *words, *contexts, *document;

static int window_step(const JoseBuild *build)
{
    JoseStep step;
    if (!jose_step_open(&step, dim, positives + negatives)) return 0;
    for (int j = 0; j < positives + negatives; j++) {
        step.rows[j] = words + chosen[j] * dim;
        step.rates[j] = 0.04f;
    }
    step.margin = 0.3f, step.pair_weight = 0.5f, step.document_weight = 0.75f;
    step.cosine_negatives = positives == 1;
    build->step(&step, positives, negatives, 1, contexts, 0.04f, document, 0.04f);
    return 1;
}

static int block_step(const JoseBuild *build)
{
    JoseBlock block;
    float rates[WORDS];
    if (!jose_block_open(&block, dim, positives + negatives)) return 0;
    for (int j = 0; j < WORDS; j++) rates[j] = 1;
    block.window = 7, block.negatives = negatives, block.pair_weight = 0.25f;
    block.negative_rate = 1, block.damping = 0.65f, block.fading = 0.5f;
    block.words = words, block.contexts = contexts;
    block.word_rates = block.context_rates = rates;
    const JoseTurn turn = {
        .tokens = chosen, .positives = positives, .anchors = positives < 8 ? positives : 8,
        .negatives = chosen + positives, .alpha = 0.04f, .margin = 0.3f,
        .document_weight = 0.75f, .document = document, .document_rate = 0.04f,
    };
    build->block(&block, &turn);
    return 1;
}

int main(void)
{
    int is_block;
    if (scanf("%d %d %d %d", &is_block, &dim, &positives, &negatives) != 4) return 1;
    if (!(words = malloc(sizeof(float) * ROWS * dim))) return 1;
    contexts = words + WORDS * dim, document = contexts + WORDS * dim;
    for (int j = 0; j < positives + negatives; j++)
        if (scanf("%d", chosen + j) != 1) return 1;
    for (int i = 0; i < ROWS * dim; i++)
        if (scanf("%f", words + i) != 1) return 1;
    const JoseBuild *build = jose_usable_build(0);
    if (!(is_block ? block_step(build) : window_step(build))) return 1;
    build->add(words, words + dim, 2, dim);
    puts(build->name);
    for (int i = 0; i < ROWS * dim; i++) printf("%.9g\n", words[i]);
    return 0;
}
