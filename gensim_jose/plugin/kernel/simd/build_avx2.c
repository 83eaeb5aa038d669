/* The build for AVX2 with FMA. vectors.h describes the operations that a build defines. */
#include "step.h"
#ifdef JOSE_X86_64
#include <immintrin.h>

#include "compiler.h"

#define LANES 8
#define COLUMNS 3
typedef __m256 vec;

#define splat _mm256_set1_ps
#define load _mm256_loadu_ps
#define store _mm256_storeu_ps
#define add _mm256_add_ps
#define sub _mm256_sub_ps
#define mul _mm256_mul_ps
#define divide _mm256_div_ps
#define muladd _mm256_fmadd_ps
#define minimum _mm256_min_ps
#define maximum _mm256_max_ps

INLINE vec lane_numbers(void) { return _mm256_setr_ps(0, 1, 2, 3, 4, 5, 6, 7); }
INLINE vec inverse_root(vec x) { return _mm256_div_ps(splat(1), _mm256_sqrt_ps(x)); }
INLINE vec positive_mask(vec x) { return _mm256_cmp_ps(x, splat(0), _CMP_GT_OQ); }
INLINE vec is_positive(vec x) { return _mm256_and_ps(positive_mask(x), splat(1)); }
INLINE vec is_less(vec a, vec b)
{
    return _mm256_and_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ), splat(1));
}
INLINE int count_positive(vec x) { return _mm_popcnt_u32(_mm256_movemask_ps(positive_mask(x))); }

INLINE vec load_part(const float *from, int n)
{
    if (n == 4) return _mm256_insertf128_ps(splat(0), _mm_loadu_ps(from), 0);
    const vec used = positive_mask(sub(splat((float)n), lane_numbers()));
    return _mm256_maskload_ps(from, _mm256_castps_si256(used));
}

/* Store 4, 2 and 1 lanes separately, because masked stores are very slow on AMD processors. */
INLINE void store_part(float *to, vec x, int n)
{
    __m128 rest = _mm256_castps256_ps128(x);
    if (n & 4) {
        _mm_storeu_ps(to, rest);
        rest = _mm256_extractf128_ps(x, 1);
        to += 4;
    }
    if (n & 2) {
        _mm_storel_pi((__m64 *)to, rest);
        rest = _mm_movehl_ps(rest, rest);
        to += 2;
    }
    if (n & 1) _mm_store_ss(to, rest);
}

INLINE __m128 fold(vec x)
{
    return _mm_add_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
}

INLINE float sum(vec x)
{
    const __m128 four = fold(x), two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

INLINE vec load_quad(const float *from) { return _mm256_broadcast_ps((const __m128 *)from); }
INLINE vec rotate(vec x) { return _mm256_permute_ps(x, 0x39); }

INLINE vec quad_sums(vec a, vec b, vec c, vec d)
{
    const vec ab = add(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
    const vec cd = add(_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
    return add(_mm256_shuffle_ps(ab, cd, 0x44), _mm256_shuffle_ps(ab, cd, 0xEE));
}

INLINE void store_sums(float *to, vec a, vec b, vec c, vec d)
{
    _mm_storeu_ps(to, fold(quad_sums(a, b, c, d)));
}

INLINE void transpose_quads(vec *x)
{
    const vec low = _mm256_permute2f128_ps(x[0], x[1], 0x20);
    x[1] = _mm256_permute2f128_ps(x[0], x[1], 0x31);
    x[0] = low;
}

#include "bodies.h"

const JoseBuild jose_avx2 = {"avx2", FUNCTIONS};
#endif
