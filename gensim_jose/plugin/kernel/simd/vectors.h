/* What the bodies share, on top of the vector type and operations of a build_*.c.
 *
 * A vector is LANES floats, or QUADS quads of four. Besides arithmetic, a build defines:
 *
 *   load_part, store_part   the first n lanes; a load fills the rest with zeros
 *   store_sums              the sums of four vectors, as four floats
 *   load_quad               four floats, repeated in every quad
 *   quad_sums               in each quad, the sums of that quad of four vectors
 *   rotate                  in each quad, (a, b, c, d) becomes (b, c, d, a)
 *   transpose_quads         of QUADS vectors: quad i of vector j trades with quad j of vector i
 *   COLUMNS                 how many vectors, of each of four rows, fit in its registers
 */
#include <math.h>

#define QUADS (LANES / 4)
/* At this rate a row has all but turned to its gradient; the cap keeps |y| from overflowing. */
#define LONGEST 64.0f
#define TINY 1e-12f

/* Run the body at each offset i of a row, with n lanes in use. */
#define ACROSS(dim, ...)                                                    \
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

/* Run the body on each tile of a row: `columns` vectors from offset i, the last with n lanes.
 * `columns` is a constant each time, so that the tile can live in registers. */
#define TILE(count, lanes, ...) { const int columns = count, n = lanes; __VA_ARGS__ }
#define IN_TILES(dim, ...)                                                                \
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

INLINE vec get(const float *from, int n) { return n == LANES ? load(from) : load_part(from, n); }

INLINE void put(float *to, vec x, int n)
{
    if (n == LANES) store(to, x);
    else store_part(to, x, n);
}

INLINE float at_least(float x, float low) { return x > low ? x : low; }
INLINE float at_most(float x, float high) { return x < high ? x : high; }
