/* The block step: up to eight anchors against all of a block's words, as three matrix products.
 * block_step, near the end of this file, shows the stages. A "quad" is a group of four rows or four
 * floats. The word rows are the negatives, followed by the positives.
 *
 * Each row x is read once into aligned working memory, and is written once, as x + t g, where t is
 * its learning rate and g its descent direction. The result is not normalised. Instead, the next
 * read measures its length, and scales its scores and weights by 1 / length. If a word occurs twice
 * in a step, the last write wins.
 *
 * Scores and weights are laid out as [quad of rows][anchor][4 rows]. A SIMD vector thus covers
 * QUADS anchors, and a score never needs a horizontal sum across a whole vector. */
#include <string.h>

/* The number of scores, or of weights, for one quad of rows. */
#define PER_QUAD (4 * JOSE_ANCHORS)

static const float ANCHOR_OF_LANE[PER_QUAD] = {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3,
                                               4, 4, 4, 4, 5, 5, 5, 5, 6, 6, 6, 6, 7, 7, 7, 7};
static const float ROW_OF_LANE[4] = {0, 1, 2, 3};

/* Return a word's row: the thread's private copy if it has one, or else the shared row. */
INLINE float *row_of(const JoseBlock *b, float *matrix, float *own, size_t word, int dim)
{
    return (word < b->own_rows ? own : matrix) + word * dim;
}

/* Prefetch up to `count` of the next step's rows. Prefetching all at once would stall the
 * processor. */
INLINE void prefetch_upcoming(JoseBlock *b, int count, int dim)
{
    for (; count > 0 && b->unfetched > 0; count--) {
        const float *row = b->upcoming[--b->unfetched];
        if (b->use_prefetchw) jose_prefetchw_row(row, dim);
        else jose_prefetch_row(row, dim);
    }
}

/* List the rows of the next step, for prefetch_upcoming. */
INLINE void list_upcoming(JoseBlock *b, const JoseBlockArgs *args, int dim)
{
    const float **upcoming = b->upcoming;
    const int negatives = b->negatives < JOSE_ANCHORS ? b->negatives : JOSE_ANCHORS;
    int count = 0;
    for (int k = 0; k < args->upcoming_count; k++) {
        const size_t word = (size_t)args->upcoming[k];
        upcoming[count++] = row_of(b, b->words, b->own_words, word, dim);
        JOSE_PREFETCH(b->word_rates + word);
        if (!b->contexts || !(args->upcoming_anchors >> k & 1)) continue;
        upcoming[count++] = row_of(b, b->contexts, b->own_contexts, word, dim);
        JOSE_PREFETCH(b->context_rates + word);
    }
    for (int k = 0; k < negatives; k++) {
        const size_t word = (size_t)args->negatives[b->negatives + k];
        upcoming[count++] = row_of(b, b->words, b->own_words, word, dim);
        JOSE_PREFETCH(b->word_rates + word);
    }
    b->unfetched = count;
    /* Frozen rows should not be prefetched for writing, which evicts them from other cores' caches.
     * Guess whether the next step's rows are frozen from this step's first positive. */
    b->use_prefetchw = b->has_prefetchw && b->word_rows.rates[b->negatives] > 0;
}

/* Fill `list` from index `at` with the source, target and rate of each row, and pad it to whole
 * quads. Frozen rows and padding are written to a spare row, so that the writes need no branch. */
INLINE void list_rows(JoseBlock *b, JoseRows *list, int at, float *matrix, float *own,
                      const float *rates, const int32_t *words, int count, int spacing, float alpha,
                      int dim)
{
    for (int k = 0; k < count; k++, at++, words += spacing) {
        float *row = row_of(b, matrix, own, (size_t)*words, dim);
        const float rate = at_most(alpha * rates[*words], MAX_STEP);
        list->sources[at] = row;
        list->targets[at] = rate > 0 ? row : b->spare;
        list->rates[at] = rate;
    }
    for (; at % 4; at++) {
        list->sources[at] = b->zero;
        list->targets[at] = b->spare;
        list->rates[at] = 0;
    }
}

/* Copy a quad of rows, and leave their squared lengths in `scales`. */
INLINE void read_quad(const JoseRows *list, int first, int dim, size_t stride)
{
    float *copies = list->copies + first * stride, *scales = list->scales + first;
    const float *source[4];
    vec squared[4];
    UNROLL for (int j = 0; j < 4; j++) {
        source[j] = list->sources[first + j];
        squared[j] = splat(0);
    }
    FOR_EACH_VECTOR(dim,
        UNROLL for (int j = 0; j < 4; j++) {
            const vec x = load_n(source[j] + i, n);
            store(copies + j * stride + i, x);
            squared[j] = muladd(x, x, squared[j]);
        }
    );
    store_sums(scales, squared[0], squared[1], squared[2], squared[3]);
}

INLINE void to_inverse_roots(float *squares, int count)
{
    for (int j = 0; j < count; j += LANES)
        store(squares + j, inverse_root(maximum(load(squares + j), splat(TINY))));
}

/* Compute the anchors of a quad of contexts. They are stored twice: as rows in `anchors`, and as
 * [quad of dimensions][anchor][4] in `packed`. */
INLINE void make_anchors(JoseBlock *b, int first, float document_weight, int dim, size_t stride)
{
    const float *copies = b->context_rows.copies + first * stride, *document = b->document;
    float *anchors = b->anchors + first * stride, *packed = b->packed + 4 * first;
    vec scale[4];
    UNROLL for (int j = 0; j < 4; j++) scale[j] = splat(b->context_rows.scales[first + j]);
    for (size_t i = 0; i < (size_t)dim; i += LANES) {
        const vec shift = mul(splat(document_weight), load(document + i));
        vec anchor[4];
        UNROLL for (int j = 0; j < 4; j++) {
            anchor[j] = muladd(scale[j], load(copies + j * stride + i), shift);
            store(anchors + j * stride + i, anchor[j]);
        }
        UNROLL for (int j = 0; j < 4; j += QUADS) {
            transpose_quads(anchor + j);
            UNROLL for (int k = 0; k < QUADS; k++)
                store(packed + (i / 4 + k) * PER_QUAD + 4 * j, anchor[j + k]);
        }
    }
}

/* The first product: score a quad of rows against one or two SIMD vectors of anchors. */
INLINE void score_tile(const float *rows, const float *scales, const float *packed, float *scores,
                       int vectors, int dim, size_t stride)
{
    vec totals[2][4];
    UNROLL for (int j = 0; j < 4; j++) totals[0][j] = totals[1][j] = splat(0);
    for (int i = 0; i < dim; i += 4, packed += PER_QUAD) {
        vec anchors[2];
        UNROLL for (int v = 0; v < vectors; v++) anchors[v] = load(packed + v * LANES);
        UNROLL for (int j = 0; j < 4; j++) {
            const vec x = load_quad(rows + j * stride + i);
            UNROLL for (int v = 0; v < vectors; v++)
                totals[v][j] = muladd(x, anchors[v], totals[v][j]);
        }
    }
    UNROLL for (int v = 0; v < vectors; v++)
        store(scores + v * LANES,
              mul(load_quad(scales),
                  quad_sums(totals[v][0], totals[v][1], totals[v][2], totals[v][3])));
}

/* Return the closeness of anchors to positives, for the SIMD vector at `lane` of the quad that
 * starts at `first_row`. It is spacing / (1 + fading * the number of words between the two), or 0
 * if the positive is not in the anchor's window. */
INLINE vec closeness_of(const JoseBlock *b, const JoseBlockArgs *args, int first_row, int lane)
{
    const vec anchor = load(ANCHOR_OF_LANE + lane), spacing = splat((float)args->spacing);
    const vec row = add(load_quad(ROW_OF_LANE), splat((float)first_row));
    const vec ahead = sub(row, muladd(anchor, spacing, splat((float)args->first_anchor)));
    const vec distance = maximum(ahead, sub(splat(0), ahead));
    const vec exists = mul(is_less(anchor, splat((float)args->anchors)),
                           is_less(row, splat((float)args->positives)));
    const vec is_near = is_less(distance, splat((float)b->window + 1));
    const vec is_pair =
        mul(mul(exists, is_near), is_less(splat(b->window ? 0.0f : -1.0f), distance));
    const vec between = maximum(sub(distance, splat(1)), splat(0));
    return divide(mul(is_pair, spacing), muladd(splat(b->fading), between, splat(1)));
}

/* Return the number of lanes that the anchors occupy, rounded up to whole quads of anchors.
 * Contexts move in quads, so the padding anchors need weights too, which are 0. */
INLINE int anchor_lanes(const JoseBlockArgs *args) { return (args->anchors + 3) / 4 * 16; }

/* Compute the closeness of all pairs, unless the block has the same shape as the previous block. */
INLINE void update_closeness(JoseBlock *b, const JoseBlockArgs *args)
{
    const int shape[4] = {args->positives, args->first_anchor, args->anchors, args->spacing};
    if (!memcmp(shape, b->shape, sizeof shape)) return;
    memcpy(b->shape, shape, sizeof shape);
    vec total = splat(0);
    for (int row = 0; row < args->positives; row += 4) {
        for (int lane = 0; lane < anchor_lanes(args); lane += LANES) {
            const vec closeness = closeness_of(b, args, row, lane);
            store(b->closeness + (size_t)row * JOSE_ANCHORS + lane, closeness);
            total = add(total, closeness);
        }
    }
    b->total_closeness = sum(total);
}

/* Evaluate the hinge loss. The weight of an anchor and a row becomes the summed closeness of their
 * active pairs, negated if the row is a negative. */
INLINE void weigh_pairs(JoseBlock *b, const JoseBlockArgs *args, int quads)
{
    const size_t negatives = (size_t)b->negatives * JOSE_ANCHORS,
        positives = (size_t)quads * PER_QUAD - negatives;
    const float *scores = b->scores, *closenesses = b->closeness;
    float *weights = b->weights;
    const vec margin = splat(args->margin);
    vec loss = splat(0);
    for (int lane = 0; lane < anchor_lanes(args); lane += LANES) {
        for (size_t p = lane; p < positives; p += PER_QUAD)
            store(weights + negatives + p, splat(0));
        for (size_t q = lane; q < negatives; q += PER_QUAD) {
            vec negative[4] = {load(scores + q)}, against[4];
            UNROLL for (int r = 1; r < 4; r++) negative[r] = rotate(negative[r - 1]);
            UNROLL for (int r = 0; r < 4; r++) against[r] = splat(0);
            for (size_t p = lane; p < positives; p += PER_QUAD) {
                /* A pair is active if the negative's score exceeds the positive's minus the
                 * margin. */
                const vec threshold = sub(load(scores + negatives + p), margin),
                    closeness = load(closenesses + p);
                vec active[4];
                UNROLL for (int r = 0; r < 4; r++) {
                    active[r] = is_less(threshold, negative[r]);
                    against[r] = muladd(active[r], closeness, against[r]);
                }
                const vec weight =
                    mul(closeness, add(add(active[0], active[1]), add(active[2], active[3])));
                store(weights + negatives + p, add(load(weights + negatives + p), weight));
                loss = sub(loss, mul(weight, threshold));
            }
            /* against[r] was rotated r times, so 4 - r more rotations realign it with its
             * negatives. */
            const vec weight = add(
                against[0], rotate(add(against[3], rotate(add(against[2], rotate(against[1]))))));
            store(weights + q, sub(splat(0), weight));
            loss = muladd(weight, negative[0], loss);
        }
    }
    b->loss += at_least(sum(loss), 0);
    b->pairs += (double)b->total_closeness * b->negatives;
}

/* Scale each row's weights in two ways: by its rate t into `word_weights`, for its own move, and by
 * 1 / length in place, for the move of the contexts.
 *
 * A large step against its own direction could flip a negative over. The tangent step,
 * x + t (g - (x.g) x), cannot do that. It has the direction of x + g t / (1 - t x.g), so a
 * negative's rate is divided accordingly. Positives need no such correction. */
INLINE void weigh_words(JoseBlock *b, int anchors, int quads)
{
    for (int q = 0; q < quads; q++) {
        const float *scores = b->scores + (size_t)q * PER_QUAD;
        const vec scale = load_quad(b->word_rows.scales + 4 * q);
        float *weights = b->weights + (size_t)q * PER_QUAD,
            *word_weights = b->word_weights + (size_t)q * PER_QUAD;
        vec rate = load_quad(b->word_rows.rates + 4 * q);
        if (4 * q < b->negatives) {
            vec along = splat(0);
            for (int a = 0; a < anchors; a++)
                along = muladd(load_quad(weights + 4 * a), load_quad(scores + 4 * a), along);
            rate = divide(rate, maximum(sub(splat(1), mul(rate, along)), splat(1)));
        }
        for (int lane = 0; lane < 4 * anchors; lane += LANES) {
            vec w = mul(rate, load(weights + lane));
            if (4 * q >= b->negatives)
                w = mul(w, sub(splat(1), mul(splat(b->damping), load(scores + lane))));
            store(word_weights + lane, w);
            store(weights + lane, mul(scale, load(weights + lane)));
        }
    }
}

/* tile[j] += the sum over k of weights[k * per_source + j * per_target] * sources[k] */
INLINE void accumulate(vec tile[4][MAX_COLUMNS], const float *sources, int count, size_t stride,
                       const float *weights, int per_source, int per_target, int columns)
{
    for (int k = 0; k < count; k++, sources += stride, weights += per_source) {
        vec source[MAX_COLUMNS];
        UNROLL for (int c = 0; c < columns; c++) source[c] = load(sources + c * LANES);
        UNROLL for (int j = 0; j < 4; j++) {
            const vec weight = splat(weights[j * per_target]);
            UNROLL for (int c = 0; c < columns; c++)
                tile[j][c] = muladd(weight, source[c], tile[j][c]);
        }
    }
}

/* The second product: move a quad of words along their weighted sums of anchors. */
INLINE void move_words(JoseBlock *b, int first, int anchors, int i, int columns, int n,
                       size_t stride)
{
    const JoseRows *list = &b->word_rows;
    const float *copies = list->copies + first * stride + i;
    vec tile[4][MAX_COLUMNS];
    UNROLL for (int j = 0; j < 4; j++) {
        const vec scale = splat(list->scales[first + j]);
        UNROLL for (int c = 0; c < columns; c++)
            tile[j][c] = mul(scale, load(copies + j * stride + c * LANES));
    }
    accumulate(tile, b->anchors + i, anchors, stride,
               b->word_weights + (size_t)first * JOSE_ANCHORS, 4, 1, columns);
    UNROLL for (int j = 0; j < 4; j++) {
        float *target = list->targets[first + j] + i;
        UNROLL for (int c = 0; c < columns; c++)
            store_n(target + c * LANES, tile[j][c], LANES_OF(c));
    }
}

/* The third product: move a quad of contexts along their weighted sums of words, and move the
 * working copy of the document along the total of the four sums. */
INLINE void move_contexts(JoseBlock *b, int first, int quads, float document_rate,
                          int i, int columns, int n, size_t stride)
{
    const JoseRows *list = &b->context_rows;
    const float *copies = list->copies + first * stride + i;
    float *document = b->document + i;
    vec tile[4][MAX_COLUMNS];
    UNROLL for (int j = 0; j < 4; j++)
        UNROLL for (int c = 0; c < columns; c++) tile[j][c] = splat(0);
    for (size_t q = 0; q < (size_t)quads; q++) {
        const float *words = b->word_rows.copies + 4 * q * stride + i;
        accumulate(tile, words, 4, stride, b->weights + q * PER_QUAD + 4 * first, 1, 4, columns);
    }
    UNROLL for (int c = 0; c < columns; c++) {
        const vec descent = add(add(tile[0][c], tile[1][c]), add(tile[2][c], tile[3][c]));
        store(document + c * LANES,
              muladd(splat(document_rate), descent, load(document + c * LANES)));
    }
    UNROLL for (int j = 0; j < 4; j++) {
        float *target = list->targets[first + j] + i;
        const vec rate = splat(list->rates[first + j]), scale = splat(list->scales[first + j]);
        UNROLL for (int c = 0; c < columns; c++) {
            const vec context = mul(scale, load(copies + j * stride + c * LANES));
            store_n(target + c * LANES, muladd(rate, tile[j][c], context), LANES_OF(c));
        }
    }
}

/* Copy the block's rows into working memory, and compute the anchors. Returns the number of quads
 * of word rows. */
INLINE int read_block(JoseBlock *b, const JoseBlockArgs *args, int dim, size_t stride)
{
    JoseRows *words = &b->word_rows, *contexts = &b->context_rows;
    const int count = b->negatives + args->positives;
    const float alpha = args->alpha * b->pair_weight;
    list_rows(b, words, 0, b->words, b->own_words, b->word_rates, args->negatives, b->negatives, 1,
              alpha * b->negative_rate, dim);
    list_rows(b, words, b->negatives, b->words, b->own_words, b->word_rates, args->tokens,
              args->positives, 1, alpha, dim);
    if (b->contexts)
        list_rows(b, contexts, 0, b->contexts, b->own_contexts, b->context_rates,
                  args->tokens + args->first_anchor, args->anchors, args->spacing, alpha, dim);

    const float *document = args->document ? args->document : b->zero;
    vec squared = splat(0);
    FOR_EACH_VECTOR(dim,
        squared = muladd(load_n(document + i, n), load_n(document + i, n), squared);
    );
    const vec scale = inverse_root(splat(at_least(sum(squared), TINY)));
    for (int j = 0; j < args->anchors; j += 4) read_quad(contexts, j, dim, stride);
    to_inverse_roots(contexts->scales, args->anchors);
    for (int j = 0; j < count; j += 4) read_quad(words, j, dim, stride);
    to_inverse_roots(words->scales, count);

    FOR_EACH_VECTOR(dim, store(b->document + i, mul(scale, load_n(document + i, n))););
    for (int j = 0; j < args->anchors; j += 4)
        make_anchors(b, j, args->document_weight, dim, stride);
    return (count + 3) / 4;
}

/* Take one step: read the rows, score them, weigh the pairs, and move all the vectors. */
INLINE void block_step(JoseBlock *b, const JoseBlockArgs *args, int dim)
{
    const size_t stride = JOSE_STRIDE(dim);
    const int anchors = args->anchors, quads = read_block(b, args, dim, stride);
    list_upcoming(b, args, dim);
    update_closeness(b, args);
    for (size_t q = 0; q < (size_t)quads; q++) {
        for (int lane = 0; lane < 4 * anchors; lane += 2 * LANES) {
            prefetch_upcoming(b, (LANES + 7) / 8, dim);
            const float *rows = b->word_rows.copies + 4 * q * stride,
                *scales = b->word_rows.scales + 4 * q;
            float *scores = b->scores + q * PER_QUAD + lane;
            if (lane + LANES < anchor_lanes(args))
                score_tile(rows, scales, b->packed + lane, scores, 2, dim, stride);
            else score_tile(rows, scales, b->packed + lane, scores, 1, dim, stride);
        }
    }
    weigh_pairs(b, args, quads);
    weigh_words(b, anchors, quads);
    const float document_rate = at_most(args->document_rate * b->pair_weight, MAX_STEP);
    for (int j = 0; j < anchors; j += 4)
        FOR_EACH_TILE(dim,
            prefetch_upcoming(b, (LANES + 7) / 8, dim);
            move_contexts(b, j, quads, document_rate, i, columns, n, stride);
        );
    if (document_rate > 0)
        FOR_EACH_VECTOR(dim, store_n(args->document + i, load(b->document + i), n););
    for (int j = 0; j < 4 * quads; j += 4)
        FOR_EACH_TILE(dim,
            prefetch_upcoming(b, 1, dim);
            move_words(b, j, anchors, i, columns, n, stride);
        );
    prefetch_upcoming(b, 3 * JOSE_ANCHORS, dim);
}

/* For common vector sizes, a constant lets the compiler unroll every loop over a row. */
static void block(JoseBlock *b, const JoseBlockArgs *args)
{
    if (b->dim == 100) block_step(b, args, 100);
    else if (b->dim == 200) block_step(b, args, 200);
    else if (b->dim == 300) block_step(b, args, 300);
    else block_step(b, args, b->dim);
}
