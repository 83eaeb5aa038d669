/* The build for arm64 NEON. vectors.h describes the operations that a build defines. */
#include "step.h"
#ifdef JOSE_ARM64
#include <arm_neon.h>

#include "compiler.h"

#define LANES 4
#define COLUMNS 4
typedef float32x4_t vec;

#define splat vdupq_n_f32
#define load vld1q_f32
#define load_quad vld1q_f32
#define store vst1q_f32
#define add vaddq_f32
#define sub vsubq_f32
#define mul vmulq_f32
#define divide vdivq_f32
#define minimum vminnmq_f32
#define maximum vmaxnmq_f32
#define sum vaddvq_f32

INLINE vec muladd(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
INLINE vec inverse_root(vec x) { return vdivq_f32(splat(1), vsqrtq_f32(x)); }
INLINE vec is_positive(vec x) { return vbslq_f32(vcgtq_f32(x, splat(0)), splat(1), splat(0)); }
INLINE vec is_less(vec a, vec b) { return vbslq_f32(vcltq_f32(a, b), splat(1), splat(0)); }
INLINE int count_positive(vec x) { return (int)sum(is_positive(x)); }

INLINE vec lane_numbers(void)
{
    static const float numbers[LANES] = {0, 1, 2, 3};
    return load(numbers);
}

INLINE vec load_part(const float *from, int n)
{
    vec x = vld1q_lane_f32(from, splat(0), 0);
    if (n > 1) x = vld1q_lane_f32(from + 1, x, 1);
    if (n > 2) x = vld1q_lane_f32(from + 2, x, 2);
    return x;
}

INLINE void store_part(float *to, vec x, int n)
{
    vst1q_lane_f32(to, x, 0);
    if (n > 1) vst1q_lane_f32(to + 1, x, 1);
    if (n > 2) vst1q_lane_f32(to + 2, x, 2);
    if (n > 3) vst1q_lane_f32(to + 3, x, 3);
}

INLINE vec rotate(vec x) { return vextq_f32(x, x, 1); }
INLINE vec quad_sums(vec a, vec b, vec c, vec d)
{
    return vpaddq_f32(vpaddq_f32(a, b), vpaddq_f32(c, d));
}
INLINE void store_sums(float *to, vec a, vec b, vec c, vec d) { store(to, quad_sums(a, b, c, d)); }
INLINE void transpose_quads(vec *x) { (void)x; }

#include "bodies.h"

const JoseBuild jose_neon = {"neon", FUNCTIONS};
#endif
