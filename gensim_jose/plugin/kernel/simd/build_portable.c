/* The build in plain C. It works on groups of four floats, which compilers can vectorise. vectors.h
 * describes the operations that a build defines. */
#include <math.h>

#include "compiler.h"
#include "step.h"

#define LANES 4
#define COLUMNS 2
typedef struct { float lane[LANES]; } vec;

#define LANEWISE(expression)                                    \
    vec result;                                                 \
    for (int i = 0; i < LANES; i++) result.lane[i] = expression; \
    return result

INLINE vec splat(float x) { LANEWISE(x); }
INLINE vec lane_numbers(void) { LANEWISE((float)i); }
INLINE vec load(const float *from) { LANEWISE(from[i]); }
INLINE vec load_part(const float *from, int n) { LANEWISE(i < n ? from[i] : 0); }
INLINE vec add(vec a, vec b) { LANEWISE(a.lane[i] + b.lane[i]); }
INLINE vec sub(vec a, vec b) { LANEWISE(a.lane[i] - b.lane[i]); }
INLINE vec mul(vec a, vec b) { LANEWISE(a.lane[i] * b.lane[i]); }
INLINE vec divide(vec a, vec b) { LANEWISE(a.lane[i] / b.lane[i]); }
INLINE vec muladd(vec a, vec b, vec c) { return add(mul(a, b), c); }
INLINE vec minimum(vec a, vec b) { LANEWISE(a.lane[i] < b.lane[i] ? a.lane[i] : b.lane[i]); }
INLINE vec maximum(vec a, vec b) { LANEWISE(a.lane[i] > b.lane[i] ? a.lane[i] : b.lane[i]); }
INLINE vec inverse_root(vec x) { LANEWISE(1 / sqrtf(x.lane[i])); }
INLINE vec is_positive(vec x) { LANEWISE(x.lane[i] > 0 ? 1.0f : 0.0f); }
INLINE vec is_less(vec a, vec b) { LANEWISE(a.lane[i] < b.lane[i] ? 1.0f : 0.0f); }
INLINE vec load_quad(const float *from) { return load(from); }
INLINE vec rotate(vec x) { LANEWISE(x.lane[(i + 1) % LANES]); }
INLINE void transpose_quads(vec *x) { (void)x; }
INLINE float sum(vec x) { return (x.lane[0] + x.lane[2]) + (x.lane[1] + x.lane[3]); }
INLINE int count_positive(vec x) { return (int)sum(is_positive(x)); }

INLINE void store_part(float *to, vec x, int n)
{
    for (int i = 0; i < LANES; i++)
        if (i < n) to[i] = x.lane[i];
}

INLINE void store(float *to, vec x) { store_part(to, x, LANES); }

INLINE vec quad_sums(vec a, vec b, vec c, vec d)
{
    const vec sums = {{sum(a), sum(b), sum(c), sum(d)}};
    return sums;
}

INLINE void store_sums(float *to, vec a, vec b, vec c, vec d) { store(to, quad_sums(a, b, c, d)); }

#include "bodies.h"

const JoseBuild jose_portable = {"portable", FUNCTIONS};
