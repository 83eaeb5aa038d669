// What the kernels share: their arguments, random numbers, and sums across threads.
//
// source.py joins the .cu files, and defines DIM, THREADS, ROW_BYTES and HAS_SHARED_ROWS first.

typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

#define DEVICE static __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define THREAD ((int)threadIdx.x)
#define WARP 32
#define WHOLE_WARP 0xffffffffu
#define TINY 1e-12f

// A Weights and a Rule. source.py lays out each of these structs too, field for field.
struct Model {
    float *words, *contexts, *documents;
    const float *word_rates, *context_rates, *document_rates, *document_shares;
    const u32 *keep, *alias;
    const float *pool_weights, *centre;
    int word_count, window, shrink_windows, bag_size, negatives;
    float margin, negative_rate, document_weight, pooled_weight, repeat_power;
    float pair_weight, damping, fading, short_length;
};

// A Batch, and the pieces to take from it.
struct Pieces {
    const int *tokens;
    const i64 *offsets, *tags, *tag_offsets, *order;
    char *scratch; // each thread block has scratch_bytes of its own
    i64 scratch_bytes, count, longest;
};

struct Piece {
    const int *tokens;
    const i64 *tags;
    int length, tag_count;
};

DEVICE Piece piece_at(const Pieces &pieces, i64 n)
{
    const i64 at = pieces.order[n], start = pieces.offsets[at], first_tag = pieces.tag_offsets[at];
    const int length = (int)(pieces.offsets[at + 1] - start);
    return {pieces.tokens + start, pieces.tags + first_tag, length, (int)(pieces.tag_offsets[at + 1] - first_tag)};
}

DEVICE char *own_scratch(const Pieces &pieces) { return pieces.scratch + blockIdx.x * pieces.scratch_bytes; }

// SplitMix64, as on the CPU. Its state is a counter, so any thread can make any draw.
DEVICE u64 skip(u64 state, i64 draws) { return state + draws * 0x9E3779B97F4A7C15ULL; }

DEVICE u64 draw_at(u64 state, i64 number)
{
    u64 bits = skip(state, number + 1);
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL;
    return bits ^ bits >> 31;
}

DEVICE u64 draw(u64 &state)
{
    state = skip(state, 1);
    return draw_at(state, -1);
}

DEVICE int below(u64 bits, int bound) { return (int)((bits >> 32) * (u32)bound >> 32); }

// Sum within each group of neighbouring threads. All threads of the block must call this.
template <int GROUP> DEVICE float group_sum(float x)
{
    UNROLL for (int distance = GROUP / 2; distance; distance /= 2) x += __shfl_xor_sync(WHOLE_WARP, x, distance);
    return x;
}

DEVICE float block_sum(float x)
{
    __shared__ float of_warps[THREADS / WARP];
    x = group_sum<WARP>(x);
    if (THREAD % WARP == 0) of_warps[THREAD / WARP] = x;
    __syncthreads();
    float total = 0;
    UNROLL for (int warp = 0; warp < THREADS / WARP; warp++) total += of_warps[warp];
    __syncthreads();
    return total;
}
