// The passes after the last epoch, as in kernel/pool.pxi. A thread block takes one piece at a time.

// Thread t holds dimensions t, t + THREADS and so on of a vector.
#define COLUMNS ((DIM + THREADS - 1) / THREADS)
#define EACH_COLUMN UNROLL for (int c = 0, i = THREAD; c < COLUMNS; c++, i += THREADS) if (i < DIM)

struct Vector {
    float at[COLUMNS];
};

struct Sums {
    const u32 *keep;
    float *by_word;
    double *by_block; // each thread block's sum of all its pieces
    u64 seed;
    float pooled_weight;
};

struct Entry {
    int word;
    union {
        int repeats;
        float weight;
    };
};

// A piece's distinct words.
struct Words {
    Entry *entries;
    int count;
};

// The scratch holds the list, and then a hash table of under four times as many entries.
DEVICE Words list_words(const Model &model, const Pieces &pieces, const Piece &piece)
{
    __shared__ int count;
    if (!piece.length) return {nullptr, 0};
    Entry *entries = (Entry *)own_scratch(pieces), *table = entries + pieces.longest;
    const int shift = __clz(2 * piece.length - 1), size = 1 << (32 - shift);
    __syncthreads();
    if (THREAD == 0) count = 0;
    for (int slot = THREAD; slot < size; slot += THREADS) table[slot] = {-1, {0}};
    __syncthreads();
    for (int n = THREAD; n < piece.length; n += THREADS) {
        const int word = piece.tokens[n];
        if (word < 0) continue;
        u32 slot = (u32)word * 0x9E3779B1u >> shift;
        int found;
        while ((found = atomicCAS(&table[slot].word, -1, word)) != -1 && found != word) slot = (slot + 1) & (size - 1);
        atomicAdd(&table[slot].repeats, 1);
    }
    __syncthreads();
    for (int slot = THREAD; slot < size; slot += THREADS) {
        Entry entry = table[slot];
        if (entry.word < 0) continue;
        entry.weight = model.pool_weights[entry.word] * powf((float)entry.repeats, model.repeat_power);
        entries[atomicAdd(&count, 1)] = entry;
    }
    __syncthreads();
    return {entries, count};
}

// Scale to length 1. Returns false, and leaves it, if it has no direction.
DEVICE bool normalise(Vector &x)
{
    float squared = 0;
    EACH_COLUMN squared += x.at[c] * x.at[c];
    squared = block_sum(squared);
    if (squared < TINY) return false;
    EACH_COLUMN x.at[c] *= rsqrtf(squared);
    return true;
}

// The direction of sum(weight * (word - centre)), over at least one word.
DEVICE Vector pool(const Model &model, const Words &words)
{
    Vector pooled = {};
    float total = 0;
    _Pragma("unroll 4") for (int n = 0; n < words.count; n++) {
        const Entry entry = words.entries[n];
        EACH_COLUMN pooled.at[c] += entry.weight * model.words[(i64)entry.word * DIM + i];
        total += entry.weight;
    }
    EACH_COLUMN pooled.at[c] -= total * model.centre[i];
    if (!normalise(pooled)) { // the words' mean is the centre itself
        EACH_COLUMN pooled.at[c] = model.words[(i64)words.entries[0].word * DIM + i];
    }
    return pooled;
}

// Find the direction of the piece's tags plus `pooled_weight` times its own, if that has one.
DEVICE bool blend(const Model &model, const Piece &piece, const Words &words, float pooled_weight, Vector &blended)
{
    int rows = 0;
    for (int t = 0; t < piece.tag_count; t++) rows += piece.tags[t] >= 0;
    blended = !rows || pooled_weight ? pool(model, words) : Vector{};
    if (!rows) return true;
    EACH_COLUMN blended.at[c] *= pooled_weight * rows;
    for (int t = 0; t < piece.tag_count; t++) {
        if (piece.tags[t] < 0) continue;
        EACH_COLUMN blended.at[c] += model.documents[piece.tags[t] * DIM + i];
    }
    return normalise(blended);
}

// Add each piece's direction, with a 1 appended, to the sums of those of its words that are kept.
extern "C" __global__ void __launch_bounds__(THREADS) gather(const Model model, const Pieces pieces, const Sums sums)
{
    double *overall = sums.by_block + (i64)blockIdx.x * (DIM + 1);
    for (i64 n = blockIdx.x; n < pieces.count; n += gridDim.x) {
        const Piece piece = piece_at(pieces, n);
        const Words words = list_words(model, pieces, piece);
        Vector blended;
        if (!words.count || !blend(model, piece, words, sums.pooled_weight, blended)) continue;
        const u64 random = draw_at(sums.seed, n);
        // The threads of a warp each decide on one word, and then add to the kept ones together.
        for (int first = 0; first < words.count; first += WARP) {
            const int k = first + THREAD % WARP, word = k < words.count ? words.entries[k].word : -1;
            const bool is_kept = word >= 0 && (u32)draw_at(random, word) <= sums.keep[word];
            for (u32 votes = __ballot_sync(WHOLE_WARP, is_kept); votes; votes &= votes - 1) {
                float *sum = sums.by_word + (i64)words.entries[first + __ffs(votes) - 1].word * (DIM + 1);
                EACH_COLUMN atomicAdd(sum + i, blended.at[c]);
                if (THREAD == 0) atomicAdd(sum + DIM, 1.0f);
            }
        }
        EACH_COLUMN overall[i] += blended.at[c];
        if (THREAD == 0) overall[DIM] += 1;
    }
}

// Add each piece's pooled words to its tags' rows. The caller then normalises them.
extern "C" __global__ void __launch_bounds__(THREADS) finish(const Model model, const Pieces pieces)
{
    for (i64 n = blockIdx.x; n < pieces.count; n += gridDim.x) {
        const Piece piece = piece_at(pieces, n);
        if (!piece.tag_count) continue;
        const Words words = list_words(model, pieces, piece);
        if (!words.count) continue;
        const Vector pooled = pool(model, words);
        for (int t = 0; t < piece.tag_count; t++) {
            const i64 row = piece.tags[t];
            if (row < 0 || model.document_rates[row] == 0) continue;
            const float weight = model.pooled_weight * fminf(model.document_shares[row] * piece.length, 1);
            EACH_COLUMN atomicAdd(model.documents + row * DIM + i, weight * pooled.at[c]);
        }
    }
}
