// The inner loop of jose_inner.pyx and the step of simd/step_body.h, for a GPU.
//
// A warp takes one piece at a time, and each lane holds a slice of every row. All lanes
// compute the same scalars, so with LANES = 1 this is plain C++, which is how it is tested
// where there is no GPU. It draws the same random numbers as the CPU's loop.
//
// Defined by the caller: DIM, NEGATIVES, SHARE_NEGATIVES.

typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

#define WARPS_A_BLOCK 4

#ifdef __CUDACC__
#define LANES 32
#define ALL 0xffffffffu
#define LANE ((int)threadIdx.x)
#define WARP ((int)threadIdx.y)
#define DEVICE static __device__ __forceinline__
DEVICE float warp_sum(float x)
{
    for (int distance = 16; distance; distance /= 2) x += __shfl_xor_sync(ALL, x, distance);
    return x;
}
DEVICE u32 vote(bool yes) { return __ballot_sync(ALL, yes); }
DEVICE u64 first_lanes(u64 x) { return __shfl_sync(ALL, x, 0); }
#else
#include <math.h>
#define LANES 1
#define LANE 0
#define WARP 0
#define DEVICE static inline
#define __global__
#define __shared__
#define __launch_bounds__(...)
#define __popc __builtin_popcount
struct float4 { float x, y, z, w; };
DEVICE float warp_sum(float x) { return x; }
DEVICE u32 vote(bool yes) { return yes; }
DEVICE u64 first_lanes(u64 x) { return x; }
DEVICE void __syncwarp() {}
DEVICE float rsqrtf(float x) { return 1 / sqrtf(x); }
template <class T> DEVICE T __ldcg(const T *from) { return *from; }
template <class T> DEVICE void __stcg(T *to, T x) { *to = x; }
template <class T> DEVICE T atomicAdd(T *to, T x) { return (*to += x) - x; }
#endif

// gensim_jose/cuda/launch.py fills this, field for field.
struct Work {
    float *words, *contexts, *documents;
    const float *word_rates, *context_rates, *document_rates;
    const u32 *keep, *alias;
    const int *tokens;
    const i64 *offsets, *tags, *tag_offsets, *order;
    int *kept;     // scratch, as long as tokens
    u64 *next;     // the next entry of `order` to take
    double *tally; // tokens kept, loss, pairs
    u64 seed;
    i64 pieces;
    u32 vocabulary;
    int window, shrink_windows, fresh_negatives, cosine_negatives, epochs;
    float margin, pair_weight, document_weight, negative_rate, first_alpha, last_alpha;
};

#define LONGEST 64.0f
#define TINY 1e-12f
#define AT_ONCE (SHARE_NEGATIVES ? NEGATIVES : 1)

// Rows are read four floats at a time where their alignment allows it.
#define WIDTH (DIM % 4 == 0 ? 4 : 1)
#define SLICE ((DIM + LANES * WIDTH - 1) / (LANES * WIDTH) * WIDTH)
#define EACH(i) _Pragma("unroll") for (int i = 0; i < SLICE; i++)

struct Row { float at[SLICE]; };

// Loads and stores bypass L1, which other multiprocessors' writes do not reach.
DEVICE Row load(const float *row)
{
    Row x = {};
#pragma unroll
    for (int i = 0; i < SLICE; i += WIDTH) {
        const int offset = i * LANES + LANE * WIDTH;
        if (offset >= DIM) continue;
#if WIDTH == 4
        const float4 four = __ldcg((const float4 *)(row + offset));
        x.at[i] = four.x, x.at[i + 1] = four.y, x.at[i + 2] = four.z, x.at[i + 3] = four.w;
#else
        x.at[i] = __ldcg(row + offset);
#endif
    }
    return x;
}

DEVICE void store(float *row, const Row &x)
{
#pragma unroll
    for (int i = 0; i < SLICE; i += WIDTH) {
        const int offset = i * LANES + LANE * WIDTH;
        if (offset >= DIM) continue;
#if WIDTH == 4
        __stcg((float4 *)(row + offset), float4{x.at[i], x.at[i + 1], x.at[i + 2], x.at[i + 3]});
#else
        __stcg(row + offset, x.at[i]);
#endif
    }
}

DEVICE float dot(const Row &x, const Row &y)
{
    float sum = 0;
    EACH(i) sum += x.at[i] * y.at[i];
    return warp_sum(sum);
}

// Store y / |y|, where y = x + t (g - (x.g) x).
DEVICE void move(float *row, Row x, float xx, const Row &g, float xg, float gg, float t)
{
    t = fminf(fmaxf(t, -LONGEST), LONGEST);
    const float own = 1 - t * xg;
    const float scale = rsqrtf(fmaxf(own * (own * xx + 2 * t * xg) + t * t * gg, TINY));
    EACH(i) x.at[i] = own * scale * x.at[i] + t * scale * g.at[i];
    store(row, x);
}

// Move the context or the document along the pull g, with multiplier 1 - cos(x, g).
DEVICE void follow(float *row, const Row &x, float rate, const Row &g, float gg)
{
    const float xx = dot(x, x), xg = dot(x, g);
    move(row, x, xx, g, xg, gg, rate * (1 - xg * rsqrtf(fmaxf(xx * gg, TINY))));
}

// The index-th output of SplitMix64, from 0.
DEVICE u64 random_at(u64 seed, u64 index)
{
    u64 bits = seed + (index + 1) * 0x9E3779B97F4A7C15ull;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ull;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBull;
    return bits ^ bits >> 31;
}

DEVICE u32 below(u64 bits, u32 bound) { return (u32)((bits >> 32) * bound >> 32); }

struct Stream {
    u64 seed, used;
};

struct Warp {
    Stream tokens, windows, negatives;
    int *drawn; // this step's negatives, in shared memory
    float loss, pairs, kept;
};

DEVICE void reseed(Warp &warp, u64 seed)
{
    warp.tokens = Stream{random_at(seed, 0), 0};
    warp.windows = Stream{random_at(seed, 1), 0};
    warp.negatives = Stream{random_at(seed, 2), NEGATIVES};
}

// Draw `fresh` negatives. A step uses the latest AT_ONCE.
DEVICE void draw_negatives(const Work &w, Warp &warp, int fresh)
{
    warp.negatives.used += fresh;
    __syncwarp();
    for (int k = LANE; k < AT_ONCE; k += LANES) {
        const u64 bits = random_at(warp.negatives.seed, warp.negatives.used - AT_ONCE + k);
        const u64 row = below(bits, w.vocabulary);
        warp.drawn[k] = (u32)bits < w.alias[2 * row] ? (u32)row : w.alias[2 * row + 1];
    }
    __syncwarp();
}

// The positives are window[0..count), except window[skip]. A null row is the zero vector.
// Returns the loss.
DEVICE float step(const Work &w, const int *drawn, const int *window, int count, int skip,
                  float word_alpha, float *context, float context_rate,
                  float *document, float document_rate)
{
    Row v = {}, d = {}, anchor, pull = {};
    if (context) v = load(context);
    if (document) d = load(document);
    EACH(i) anchor.at[i] = v.at[i] + w.document_weight * d.at[i];
    const float aa = dot(anchor, anchor), to_cosine = rsqrtf(fmaxf(aa, TINY));

    float scores[AT_ONCE], against[AT_ONCE], loss = 0;
    for (int k = 0; k < AT_ONCE; k++) {
        scores[k] = dot(load(w.words + (i64)drawn[k] * DIM), anchor);
        against[k] = 0;
    }

    // A word that stands several times in the step moves once, by the sum. So a word that is
    // also a negative waits for the second loop.
    bool any_waits = false;
    for (int j = 0; j < count; j++) {
        if (j == skip) continue;
        const int word = window[j];
        int times = 0;
        u32 earlier = 0, waits = 0;
        for (int first = 0; first < count; first += LANES) {
            const int i = first + LANE;
            const bool same = i < count && i != skip && window[i] == word;
            times += __popc(vote(same));
            earlier |= vote(same && i < j);
        }
        if (earlier) continue;
        float *row = w.words + (i64)word * DIM;
        const Row x = load(row);
        const float score = dot(x, anchor), amount = times * w.pair_weight;
        float weight = 0;
        for (int k = 0; k < AT_ONCE; k++) {
            const float hinge = w.margin - score + scores[k];
            if (hinge > 0) weight += amount, against[k] += amount, loss += times * hinge;
        }
        if (weight == 0) continue;
        for (int first = 0; first < AT_ONCE; first += LANES)
            waits |= vote(first + LANE < AT_ONCE && drawn[first + LANE] == word);
        any_waits |= waits != 0;
        if (waits) continue;
        EACH(i) pull.at[i] += weight * x.at[i];
        const float t = word_alpha * w.word_rates[word] * weight * (1 - score * to_cosine);
        if (t != 0) move(row, x, dot(x, x), anchor, score, aa, t);
    }
    if (!(loss > 0)) return 0;

    for (int k = 0; k < AT_ONCE; k++) {
        const int word = drawn[k];
        if (against[k] == 0 && !any_waits) continue;
        int times = 0;
        u32 earlier = 0;
        for (int first = 0; first < AT_ONCE; first += LANES) {
            const bool same = first + LANE < AT_ONCE && drawn[first + LANE] == word;
            times += __popc(vote(same));
            earlier |= vote(same && first + LANE < k);
        }
        if (earlier) continue;
        float as_positive = 0;
        if (any_waits) {
            int active = 0;
            for (int other = 0; other < AT_ONCE; other++) active += w.margin - scores[k] + scores[other] > 0;
            for (int j = 0; j < count; j++) as_positive += j != skip && window[j] == word ? active * w.pair_weight : 0;
        }
        // Read again, not held: the shorter the wait before a write, the fewer updates it undoes.
        float *row = w.words + (i64)word * DIM;
        const Row x = load(row);
        const float as_negative = times * against[k], cosine = scores[k] * to_cosine;
        EACH(i) pull.at[i] += (as_positive - as_negative) * x.at[i];
        const float push = as_negative * w.negative_rate * (w.cosine_negatives ? cosine : 1);
        const float t = word_alpha * w.word_rates[word] * (as_positive * (1 - cosine) - push);
        if (t != 0) move(row, x, dot(x, x), anchor, dot(x, anchor), aa, t);
    }

    const float gg = dot(pull, pull);
    if (document_rate != 0) follow(document, d, document_rate, pull, gg);
    if (context_rate != 0) follow(context, load(context), context_rate, pull, gg);
    return loss;
}

DEVICE int subsample(const Work &w, Warp &warp, const int *tokens, int length, int *kept)
{
    int count = 0;
    __syncwarp();
    for (int first = 0; first < length; first += LANES) {
        const int i = first + LANE, word = i < length ? tokens[i] : -1;
        const bool stays = word >= 0 && (u32)random_at(warp.tokens.seed, warp.tokens.used + i) <= w.keep[word];
        const u32 staying = vote(stays);
        if (stays) kept[count + __popc(staying & ((1u << LANE) - 1))] = word;
        count += __popc(staying);
    }
    warp.tokens.used += length;
    __syncwarp();
    return count;
}

// Take every step of a piece. While inferring, only the piece's own row of `documents` moves.
template <bool INFER>
DEVICE void walk(const Work &w, Warp &warp, i64 piece, float alpha, float change)
{
    const i64 start = w.offsets[piece];
    const i64 *tags = w.tags + w.tag_offsets[piece];
    const int tag_count = INFER ? 1 : (int)(w.tag_offsets[piece + 1] - w.tag_offsets[piece]);
    int *kept = w.kept + start;
    const int count = subsample(w, warp, w.tokens + start, (int)(w.offsets[piece + 1] - start), kept);
    const float slope = change / (count ? count : 1);
    warp.kept += count;
    for (int i = 0; i < count; i++) {
        const float rate = alpha + slope * i;
        int reach = w.window;
        if (reach && w.shrink_windows) reach = 1 + below(random_at(warp.windows.seed, warp.windows.used++), reach);
        const int first = i > reach ? i - reach : 0, last = reach < count - i ? i + reach : count - 1;
        const int skip = w.window ? i : -1, positives = last - first + !w.window;
        float *context = w.window ? w.contexts + (i64)kept[i] * DIM : 0;
        const float context_rate = w.window && !INFER ? rate * w.context_rates[kept[i]] : 0;

        // One step for the whole window, or one for each positive and each of its negatives.
        const int steps = SHARE_NEGATIVES ? positives > 0 : positives * NEGATIVES;
        for (int s = 0; s < steps; s++) {
            int from = first + s / NEGATIVES;
            if (!SHARE_NEGATIVES && w.window && from >= i) from++;
            draw_negatives(w, warp, SHARE_NEGATIVES ? w.fresh_negatives : 1);
            const int leader = tag_count > 1 ? below(random_at(warp.windows.seed, warp.windows.used++), tag_count) : 0;
            for (int t = 0; t == 0 || t < tag_count; t++) {
                const i64 tag = INFER ? piece : tag_count ? tags[t] : -1;
                const bool leads = !INFER && t == leader;
                warp.loss += step(w, warp.drawn, kept + from, SHARE_NEGATIVES ? last - first + 1 : 1,
                                  SHARE_NEGATIVES ? skip - first : -1, leads ? rate : 0,
                                  context, leads ? context_rate : 0,
                                  tag < 0 ? 0 : w.documents + tag * DIM,
                                  tag < 0 ? 0 : rate * w.document_rates[tag]);
                warp.pairs += SHARE_NEGATIVES ? positives * NEGATIVES : 1;
            }
        }
    }
}

template <bool INFER>
DEVICE void work_through_pieces(const Work &w)
{
    __shared__ int drawn[WARPS_A_BLOCK][AT_ONCE];
    Warp warp;
    warp.drawn = drawn[WARP];
    for (;;) {
        const i64 n = first_lanes(LANE == 0 ? atomicAdd(w.next, 1ull) : 0);
        if (n >= w.pieces) return;
        const float span = w.last_alpha - w.first_alpha;
        warp.loss = warp.pairs = warp.kept = 0;
        reseed(warp, INFER ? w.seed : w.seed + n);
        if (INFER) {
            for (int epoch = 0; epoch < w.epochs; epoch++)
                walk<true>(w, warp, w.order[n], w.first_alpha + span * epoch / w.epochs, span / w.epochs);
        } else {
            walk<false>(w, warp, w.order[n], w.first_alpha + span * n / w.pieces, span / w.pieces);
            if (LANE == 0) {
                atomicAdd(w.tally, (double)warp.kept);
                atomicAdd(w.tally + 1, (double)warp.loss);
                atomicAdd(w.tally + 2, (double)warp.pairs);
            }
        }
    }
}

#ifndef BLOCKS_A_MULTIPROCESSOR
#define BLOCKS_A_MULTIPROCESSOR (DIM <= 128 ? 6 : 1)
#endif
#define ENTRY extern "C" __global__ void __launch_bounds__(LANES * WARPS_A_BLOCK, BLOCKS_A_MULTIPROCESSOR)

ENTRY train(const Work w) { work_through_pieces<false>(w); }
ENTRY infer(const Work w) { work_through_pieces<true>(w); }
