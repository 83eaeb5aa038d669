/* Simple operations on rows, for pooling and merging. JoseBuild in step.h describes each one. */

/* How many rows ahead of their use to prefetch them. */
#define ROWS_AHEAD 8

static void add_row(float *total, const float *row, float weight, int dim)
{
    const vec w = splat(weight);
    FOR_EACH_VECTOR(dim,
        store_n(total + i, muladd(w, load_n(row + i, n), load_n(total + i, n)), n);
    );
}

static float dot(const float *x, const float *y, int dim)
{
    vec total = splat(0);
    FOR_EACH_VECTOR(dim, total = muladd(load_n(x + i, n), load_n(y + i, n), total););
    return sum(total);
}

static void scale_row(float *to, const float *row, float factor, int dim)
{
    FOR_EACH_VECTOR(dim, store_n(to + i, mul(splat(factor), load_n(row + i, n)), n););
}

/* Add four rows at a time, so that `total` is loaded and stored a quarter as often. */
INLINE void sum_rows_of_size(float *total, const float *matrix, const int32_t *rows,
                             const float *weights, int64_t count, int dim)
{
    int64_t k = 0;
    FOR_EACH_VECTOR(dim, store_n(total + i, splat(0), n););
    for (int64_t j = 0; j < ROWS_AHEAD && j < count; j++)
        jose_prefetch_row(matrix + (size_t)rows[j] * dim, dim);
    for (; k + 4 <= count; k += 4) {
        const float *row[4];
        vec weight[4];
        UNROLL for (int j = 0; j < 4; j++) {
            if (k + j + ROWS_AHEAD < count)
                jose_prefetch_row(matrix + (size_t)rows[k + j + ROWS_AHEAD] * dim, dim);
            row[j] = matrix + (size_t)rows[k + j] * dim;
            weight[j] = splat(weights[k + j]);
        }
        FOR_EACH_VECTOR(dim,
            vec so_far = load_n(total + i, n);
            UNROLL for (int j = 0; j < 4; j++)
                so_far = muladd(weight[j], load_n(row[j] + i, n), so_far);
            store_n(total + i, so_far, n);
        );
    }
    for (; k < count; k++) add_row(total, matrix + (size_t)rows[k] * dim, weights[k], dim);
}

static void sum_rows(float *total, const float *matrix, const int32_t *rows, const float *weights,
                     int64_t count, int dim)
{
    if (dim == 100) sum_rows_of_size(total, matrix, rows, weights, count, 100);
    else sum_rows_of_size(total, matrix, rows, weights, count, dim);
}

static void scatter_add(float *totals, const int32_t *pairs, int64_t count, const float *rows,
                        int dim)
{
    for (int64_t k = -ROWS_AHEAD; k < count; k++) {
        if (k + ROWS_AHEAD < count)
            jose_prefetch_row(totals + (size_t)pairs[2 * (k + ROWS_AHEAD)] * dim, dim);
        if (k < 0) continue;
        float *total = totals + (size_t)pairs[2 * k] * dim;
        const float *row = rows + (size_t)pairs[2 * k + 1] * dim;
        FOR_EACH_VECTOR(dim, store_n(total + i, add(load_n(row + i, n), load_n(total + i, n)), n););
    }
}
