/* Helpers for the *_body.h files, built on the vector type and operations of a build_*.c.
 *
 * A `vec` has LANES floats, which form QUADS groups of four ("quads"). Besides lane-wise
 * arithmetic, each build defines:
 *
 *   splat                   one float, repeated in every lane
 *   is_positive, is_less    1 in each lane where the condition holds, and 0 elsewhere
 *   load_part, store_part   the first n lanes; a load fills the rest with zeros
 *   store_sums              the horizontal sums of four vectors, stored as four floats
 *   load_quad               four floats, repeated in every quad
 *   quad_sums               in each quad, lane j is the sum of that quad of the jth argument
 *   rotate                  in each quad, (a, b, c, d) becomes (b, c, d, a)
 *   transpose_quads         for QUADS vectors, swaps quad i of vector j with quad j of vector i
 *   COLUMNS                 how many vectors from each of four rows fit in the registers at once
 */
#include <math.h>

#define QUADS (LANES / 4)
/* The limit on a step size. A step this large already turns a row almost fully towards its descent
 * direction, and the limit keeps the row's length from overflowing. */
#define MAX_STEP 64.0f
/* A lower bound on squared lengths, which prevents division by zero. */
#define TINY 1e-12f

/* Run the body for each SIMD vector of a row. In the body, i is the offset and n the lanes in
 * use. */
#define FOR_EACH_VECTOR(dim, ...)                                           \
    do {                                                                    \
        int i = 0;                                                          \
        for (; i + LANES <= (dim); i += LANES) {                            \
            const int n = LANES;                                            \
            __VA_ARGS__                                                     \
        }                                                                   \
        if (i < (dim)) {                                                    \
            const int n = (dim) - i;                                        \
            __VA_ARGS__                                                     \
        }                                                                   \
    } while (0)

/* Run the body for each tile of a row. In the body, the tile is `columns` vectors from offset i,
 * and its last vector has n lanes in use. `columns` is a compile-time constant in each expansion,
 * so that the tile can stay in registers. */
#define TILE(count, lanes, ...) { const int columns = count, n = lanes; __VA_ARGS__ }
#define FOR_EACH_TILE(dim, ...)                                                           \
    do {                                                                                  \
        int i = 0;                                                                        \
        for (; i + COLUMNS * LANES <= (dim); i += COLUMNS * LANES)                        \
            TILE(COLUMNS, LANES, __VA_ARGS__)                                             \
        const int left = ((dim) - i + LANES - 1) / LANES, last = ((dim) - 1) % LANES + 1; \
        if (left == 1) TILE(1, last, __VA_ARGS__)                                         \
        else if (left == 2) TILE(2, last, __VA_ARGS__)                                    \
        else if (COLUMNS >= 3 && left == 3) TILE(3, last, __VA_ARGS__)                    \
        else if (COLUMNS >= 4 && left == 4) TILE(4, last, __VA_ARGS__)                    \
    } while (0)
#define MAX_COLUMNS 4

/* The lanes in use in a tile's column c. */
#define LANES_OF(c) ((c) == columns - 1 ? n : LANES)

/* Load or store the first n lanes. */
INLINE vec load_n(const float *from, int n) { return n == LANES ? load(from) : load_part(from, n); }

INLINE void store_n(float *to, vec x, int n)
{
    if (n == LANES) store(to, x);
    else store_part(to, x, n);
}

INLINE float at_least(float x, float low) { return x > low ? x : low; }
INLINE float at_most(float x, float high) { return x < high ? x : high; }
