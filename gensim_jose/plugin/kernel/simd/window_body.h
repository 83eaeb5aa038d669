/* The window step: one anchor against the words of a window. It generalises the paper's update to
 * several positives and negatives. window_step, near the end of this file, shows the stages.
 *
 * A row x with descent direction g moves to y / |y|, where
 *
 *     y = x + t (g - (x.g) x) = (1 - t x.g) x + t g
 *
 * and t is the learning rate times the multiplier. |y| follows from x.x, x.g and g.g, which the
 * code calls xx, xg and gg. x.x is measured on every step, because assuming that it is 1 would let
 * the errors from racing threads grow without bound. */

/* The number of rows in one pass. They share the loads of the anchor, and one horizontal sum. */
#define GROUP 4

/* x = x_factor * x + g_factor * g */
INLINE void combine(float *x, float x_factor, const float *g, float g_factor, int dim)
{
    const vec a = splat(x_factor), b = splat(g_factor);
    FOR_EACH_VECTOR(dim, store_n(x + i, muladd(a, load_n(x + i, n), mul(b, load(g + i))), n););
}

/* Move the context or the document along its descent direction g, with multiplier 1 - cos(x, g). */
INLINE void move_vector(float *x, float rate, float xx, const float *g, float xg, float gg, int dim)
{
    float t = rate * (1 - xg / sqrtf(at_least(xx * gg, TINY)));
    t = t < MAX_STEP ? t : MAX_STEP;
    const float x_factor = 1 - t * xg;
    const float scale =
        1 / sqrtf(at_least(x_factor * (x_factor * xx + 2 * t * xg) + t * t * gg, TINY));
    combine(x, x_factor * scale, g, t * scale, dim);
}

/* scores[j] = anchor . rows[j]. The list is padded to whole groups. */
INLINE void score_rows(JoseStep *s, const float *const *rows, int count, int dim, int group)
{
    const float *anchor = s->anchor;
    for (int first = 0; first < count; first += group) {
        const float *x[GROUP];
        vec dot[GROUP] = {splat(0), splat(0), splat(0), splat(0)};
        for (int j = 0; j < group; j++) x[j] = rows[first + j];
        FOR_EACH_VECTOR(dim,
            const vec a = load(anchor + i);
            for (int j = 0; j < group; j++) dot[j] = muladd(a, load_n(x[j] + i, n), dot[j]);
        );
        store_sums(s->scores + first, dot[0], dot[1], dot[2], dot[3]);
    }
}

/* Set each row's weight to its number of active pairs, negated for negatives. Returns the loss. */
INLINE float weigh_rows(JoseStep *s, int positives, int negatives)
{
    const float *scores = s->scores;
    float *weights = s->weights;
    if (positives == 1 && negatives == 1) {
        weights[0] = 1;
        weights[1] = -1;
        return at_least(s->margin - scores[0] + scores[1], 0);
    }
    vec loss = splat(0);
    float *against = s->scratch;
    for (int k = 0; k < negatives; k++) against[k] = 0;
    for (int j = 0; j < positives; j += LANES) {
        /* Give the lanes after the last positive a huge score, so that they are never active. */
        const vec beyond = is_positive(sub(lane_numbers(), splat((float)(positives - j) - 0.5f)));
        const vec slack = sub(splat(s->margin), muladd(beyond, splat(1e30f), load(scores + j)));
        vec pairs = splat(0);
        for (int k = 0; k < negatives; k++) {
            const vec hinge = add(slack, splat(scores[positives + k]));
            pairs = add(pairs, is_positive(hinge));
            against[k] -= (float)count_positive(hinge);
            loss = add(loss, maximum(hinge, splat(0)));
        }
        store(weights + j, pairs);
    }
    for (int k = 0; k < negatives; k++) weights[positives + k] = against[k];
    return sum(loss);
}

/* List the rows that have an active pair, each with its weight and its step t along the anchor. A
 * word that occurs twice is listed once, with the sums of both. Returns the length of the list. */
INLINE int list_moved(JoseStep *s, const float *const *rows, int positives, int count,
                      float anchor_squared)
{
    int *active = s->active, actives = 0, moved = 0;
    for (int j = 0; j < count; j++) {
        active[actives] = j;
        actives += s->weights[j] != 0;
    }
    /* multiplier = constant + slope * score, for a positive and for a negative */
    const float to_cosine = 1 / sqrtf(at_least(anchor_squared, TINY));
    const float constant[2] = {1, s->cosine_negatives ? 0.0f : 1.0f};
    const float slope[2] = {-to_cosine, s->cosine_negatives ? to_cosine : 0.0f};
    const float pair_weight = s->pair_weight;
    const uint32_t tick = ++s->tick;
    for (int index = 0; index < actives; index++) {
        const int j = active[index], is_negative = j >= positives;
        const float *row = rows[j];
        const float score = s->scores[j], weight = s->weights[j] * pair_weight;
        const float step_size =
            s->rates[j] * weight * (constant[is_negative] + slope[is_negative] * score);
        /* If the row's hash bucket was stamped in this step, the row may be listed already. */
        uint32_t *stamp =
            &s->stamps[(uint32_t)((uintptr_t)row * 0x9E3779B1u) / (UINT32_MAX / JOSE_STAMPS + 1)];
        if (*stamp == tick) {
            int duplicate = 0;
            while (duplicate < moved && s->moved[duplicate] != row) duplicate++;
            if (duplicate < moved) {
                s->moved_weights[duplicate] += weight;
                s->moved_steps[duplicate] += step_size;
                continue;
            }
        }
        *stamp = tick;
        s->moved[moved] = row;
        s->moved_slots[moved] = j;
        s->moved_scores[moved] = score;
        s->moved_weights[moved] = weight;
        s->moved_steps[moved++] = step_size;
    }
    return moved;
}

/* Set `descent` to the sum of weight * row, and compute each row's squared norm in the same
 * pass. */
INLINE void sum_descent(JoseStep *s, int moved, int dim, int group)
{
    float *descent = s->descent;
    const float *so_far = s->zero;
    for (int j = 0; j < group - 1; j++) s->moved[moved + j] = s->zero;
    for (int first = 0; first < moved; first += group, so_far = descent) {
        const float *x[GROUP];
        vec weight[GROUP], norm[GROUP] = {splat(0), splat(0), splat(0), splat(0)};
        for (int j = 0; j < group; j++) {
            x[j] = s->moved[first + j];
            weight[j] = splat(s->moved_weights[first + j]);
        }
        FOR_EACH_VECTOR(dim,
            vec g = load(so_far + i);
            for (int j = 0; j < group; j++) {
                const vec part = load_n(x[j] + i, n);
                g = muladd(weight[j], part, g);
                norm[j] = muladd(part, part, norm[j]);
            }
            store(descent + i, g);
        );
        store_sums(s->moved_norms + first, norm[0], norm[1], norm[2], norm[3]);
    }
}

/* Move every listed row along the anchor. */
INLINE void move_rows(JoseStep *s, int moved, float anchor_squared, int dim)
{
    float *x_factors = s->weights, *g_factors = s->scratch;
    for (int j = 0; j < moved; j += LANES) {
        const vec t = minimum(maximum(load(s->moved_steps + j), splat(-MAX_STEP)), splat(MAX_STEP));
        const vec along = mul(t, load(s->moved_scores + j)), x_factor = sub(splat(1), along);
        const vec squared =
            muladd(x_factor, muladd(x_factor, load(s->moved_norms + j), add(along, along)),
                   mul(mul(t, t), splat(anchor_squared)));
        const vec scale = inverse_root(maximum(squared, splat(TINY)));
        store(x_factors + j, mul(x_factor, scale));
        store(g_factors + j, mul(t, scale));
    }
    for (int j = 0; j < moved; j++)
        if (g_factors[j] != 0)
            combine(s->rows[s->moved_slots[j]], x_factors[j], s->anchor, g_factors[j], dim);
}

/* Take one step, with the context v and the document d, and return the loss.
 *
 * The const pointers `rows` and `v` are only read, so that inference can pass read-only arrays.
 * Training writes the same rows through s->rows, if move_words is set, and through `moving_v`. */
INLINE float window_step(JoseStep *s, const float *const *rows, int positives, int negatives,
                         int move_words, const float *v, float *moving_v, float context_rate,
                         float *d, float document_rate, int dim, int group)
{
    float *anchor = s->anchor, *descent = s->descent, before[4], after[4];
    const vec document_weight = splat(s->document_weight);
    vec aa = splat(0), vv = aa, dd = aa, gg = aa, vg = aa, dg = aa;
    FOR_EACH_VECTOR(dim,
        const vec context = load_n(v + i, n), document = load_n(d + i, n);
        const vec a = muladd(document_weight, document, context);
        store(anchor + i, a);
        aa = muladd(a, a, aa);
        vv = muladd(context, context, vv);
        dd = muladd(document, document, dd);
    );
    score_rows(s, rows, positives + negatives, dim, group);
    const float loss = weigh_rows(s, positives, negatives);
    if (!(loss > 0)) return 0;

    store_sums(before, aa, vv, dd, splat(0));
    const int moved = list_moved(s, rows, positives, positives + negatives, before[0]);
    sum_descent(s, moved, dim, group);
    FOR_EACH_VECTOR(dim,
        const vec g = load(descent + i);
        gg = muladd(g, g, gg);
        vg = muladd(load_n(v + i, n), g, vg);
        dg = muladd(load_n(d + i, n), g, dg);
    );
    store_sums(after, gg, vg, dg, splat(0));
    if (move_words) move_rows(s, moved, before[0], dim);
    if (document_rate != 0)
        move_vector(d, document_rate, before[2], descent, after[2], after[0], dim);
    if (context_rate != 0)
        move_vector(moving_v, context_rate, before[1], descent, after[1], after[0], dim);
    return loss;
}

/* For common vector sizes, a constant lets the compiler unroll every loop over a row. */
#define STEP_OF_SIZE(dim)                                                                         \
    (positives + negatives == 2                                                                   \
         ? window_step(s, rows, 1, 1, move_words, v, moving_v, v_rate, d, d_rate, dim, 2)         \
         : window_step(s, rows, positives, negatives, move_words, v, moving_v, v_rate, d, d_rate, \
                       dim, GROUP))

INLINE float step_of_any_size(JoseStep *s, const float *const *rows, int positives, int negatives,
                              int move_words, const float *v, float *moving_v, float v_rate,
                              float *d, float d_rate)
{
    switch (s->dim) {
    case 50: return STEP_OF_SIZE(50);
    case 100: return STEP_OF_SIZE(100);
    case 300: return STEP_OF_SIZE(300);
    default: return STEP_OF_SIZE(s->dim);
    }
}

static float step(JoseStep *s, int positives, int negatives, int move_words,
                  float *v, float v_rate, float *d, float d_rate)
{
    for (int j = 0; j < GROUP - 1; j++) s->rows[positives + negatives + j] = s->zero;
    return step_of_any_size(s, (const float *const *)s->rows, positives, negatives, move_words,
                            v, v, v_rate, d, d_rate);
}

static float infer(JoseStep *s, int positives, int negatives, const float *v, float *d,
                   float d_rate)
{
    for (int j = 0; j < GROUP - 1; j++) s->frozen_rows[positives + negatives + j] = s->zero;
    return step_of_any_size(s, s->frozen_rows, positives, negatives, 0, v, NULL, 0, d, d_rate);
}
