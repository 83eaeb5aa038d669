/* The build for AVX-512F. vectors.h describes the operations that a build defines. */
#include "step.h"
#ifdef JOSE_X86_64
#include <immintrin.h>

#include "compiler.h"

#define LANES 16
#define COLUMNS 4
typedef __m512 vec;

#define splat _mm512_set1_ps
#define load _mm512_loadu_ps
#define store _mm512_storeu_ps
#define add _mm512_add_ps
#define sub _mm512_sub_ps
#define mul _mm512_mul_ps
#define divide _mm512_div_ps
#define muladd _mm512_fmadd_ps
#define minimum _mm512_min_ps
#define maximum _mm512_max_ps
#define sum _mm512_reduce_add_ps

INLINE vec lane_numbers(void)
{
    return _mm512_set_ps(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
}
INLINE vec inverse_root(vec x) { return _mm512_div_ps(splat(1), _mm512_sqrt_ps(x)); }
INLINE __mmask16 positive_mask(vec x) { return _mm512_cmp_ps_mask(x, splat(0), _CMP_GT_OQ); }
INLINE vec is_positive(vec x) { return _mm512_maskz_mov_ps(positive_mask(x), splat(1)); }
INLINE vec is_less(vec a, vec b)
{
    return _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), splat(1));
}
INLINE int count_positive(vec x) { return _mm_popcnt_u32(positive_mask(x)); }

/* Exactly four lanes are loaded and stored without a mask, which allows store-to-load
 * forwarding. */
INLINE vec load_part(const float *from, int n)
{
    if (n == 4) return _mm512_insertf32x4(splat(0), _mm_loadu_ps(from), 0);
    return _mm512_maskz_loadu_ps((__mmask16)((1u << n) - 1), from);
}

INLINE void store_part(float *to, vec x, int n)
{
    if (n == 4) _mm_storeu_ps(to, _mm512_castps512_ps128(x));
    else _mm512_mask_storeu_ps(to, (__mmask16)((1u << n) - 1), x);
}

INLINE vec load_quad(const float *from) { return _mm512_broadcast_f32x4(_mm_loadu_ps(from)); }
INLINE vec rotate(vec x) { return _mm512_permute_ps(x, 0x39); }

INLINE vec quad_sums(vec a, vec b, vec c, vec d)
{
    const vec ab = add(_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b));
    const vec cd = add(_mm512_unpacklo_ps(c, d), _mm512_unpackhi_ps(c, d));
    return add(_mm512_shuffle_ps(ab, cd, 0x44), _mm512_shuffle_ps(ab, cd, 0xEE));
}

INLINE void store_sums(float *to, vec a, vec b, vec c, vec d)
{
    vec all = quad_sums(a, b, c, d);
    all = add(all, _mm512_shuffle_f32x4(all, all, 0x4E));
    _mm_storeu_ps(to, _mm_add_ps(_mm512_castps512_ps128(all), _mm512_extractf32x4_ps(all, 1)));
}

INLINE void transpose_quads(vec *x)
{
    const vec low01 = _mm512_shuffle_f32x4(x[0], x[1], 0x44),
        high01 = _mm512_shuffle_f32x4(x[0], x[1], 0xEE);
    const vec low23 = _mm512_shuffle_f32x4(x[2], x[3], 0x44),
        high23 = _mm512_shuffle_f32x4(x[2], x[3], 0xEE);
    x[0] = _mm512_shuffle_f32x4(low01, low23, 0x88);
    x[1] = _mm512_shuffle_f32x4(low01, low23, 0xDD);
    x[2] = _mm512_shuffle_f32x4(high01, high23, 0x88);
    x[3] = _mm512_shuffle_f32x4(high01, high23, 0xDD);
}

#include "bodies.h"

const JoseBuild jose_avx512 = {"avx512", FUNCTIONS};
#endif
