/* Take one step of the fastest build on numbers from standard input, and print every row.
 * Input: size, positives, negatives, their row numbers, then 12 word rows, v and d. */
#include <stdio.h>
#include <stdlib.h>

#include "step.h"

enum { WORDS = 12, ROWS = WORDS + 2 };

int main(void)
{
    int dim, positives, negatives, number;
    JoseStep step;
    if (scanf("%d %d %d", &dim, &positives, &negatives) != 3) return 1;
    float *rows = malloc(sizeof(float) * ROWS * dim);
    if (!rows || !jose_step_open(&step, dim, positives + negatives)) return 1;
    for (int j = 0; j < positives + negatives && scanf("%d", &number) == 1; j++) {
        step.rows[j] = rows + number * dim;
        step.rates[j] = 0.04f;
    }
    for (int i = 0; i < ROWS * dim; i++)
        if (scanf("%f", rows + i) != 1) return 1;
    step.margin = 0.3f, step.pair_weight = 0.5f, step.document_weight = 0.75f;
    step.cosine_negatives = positives == 1;
    const JoseBuild *build = jose_usable_build(0);
    build->step(&step, positives, negatives, 1, rows + WORDS * dim, 0.04f, rows + (WORDS + 1) * dim, 0.04f);
    build->add(rows, rows + dim, 2, dim);
    puts(build->name);
    for (int i = 0; i < ROWS * dim; i++) printf("%.9g\n", rows[i]);
    return 0;
}
