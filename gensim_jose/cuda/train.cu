// The walk of kernel/blocks.pxi. A thread block takes one slice at a time, as a CPU thread does.
//
// All of its threads follow the same path, and draw the CPU's random numbers, except for bags.

#define STEPS_DRAWN 32
#define USES_OF_A_DRAW 4
#define STAND_IN_RATE 2
#define FEW_ANCHORS 4

struct Slices {
    const i64 *bounds; // within the pieces' order
    const i64 *sizes;  // in tokens
    const double *alphas;
    const u64 *seeds;
    u64 *next;       // the slice to be taken next
    double *results; // tokens kept, loss and pairs
    i64 count, halves_anchors;
};

// One thread block's working memory, and how far it has come in its slice.
struct Walk {
    Row *rows;
    float *stand_in; // the vector of a piece that has no tag
    int *kept;       // the piece's tokens that subsampling leaves
    u64 random, drawn, next_negatives;
    u32 steps, passed; // the second counts kept tokens, from a random parity
    bool halves_anchors;
};

// Fill `kept`, in order. Returns how many tokens it has.
DEVICE int subsample(const Model &model, const Piece &piece, u64 random, int *kept)
{
    __shared__ int of_warps[THREADS / WARP];
    int count = 0;
    for (int first = 0; first < piece.length; first += THREADS) {
        const int i = first + THREAD, word = i < piece.length ? piece.tokens[i] : -1;
        const bool is_kept = word >= 0 && (u32)draw_at(random, i) <= model.keep[word];
        const u32 votes = __ballot_sync(WHOLE_WARP, is_kept);
        if (THREAD % WARP == 0) of_warps[THREAD / WARP] = __popc(votes);
        __syncthreads();
        int place = count + __popc(votes & ((1u << THREAD % WARP) - 1));
        UNROLL for (int warp = 0; warp < THREADS / WARP; warp++) {
            place += warp < THREAD / WARP ? of_warps[warp] : 0;
            count += of_warps[warp];
        }
        if (is_kept) kept[place] = word;
        __syncthreads();
    }
    return count;
}

// Fisher and Yates's shuffle, within each bag.
DEVICE void shuffle_bags(const Model &model, Walk &walk, int count)
{
    for (i64 start = (i64)THREAD * model.bag_size; start < count; start += (i64)THREADS * model.bag_size) {
        int *bag = walk.kept + start;
        for (int i = 0; i < min(model.bag_size, count - (int)start); i++) {
            const int other = below(draw_at(walk.random, start + i), i + 1), word = bag[i];
            bag[i] = bag[other];
            bag[other] = word;
        }
    }
    walk.random = skip(walk.random, count);
    __syncthreads();
}

DEVICE void start_stand_in(const Model &model, const Walk &walk, int count)
{
    for (int i = THREAD; i < DIM; i += THREADS) {
        float total = 0;
        for (int n = 0; n < count; n++) total += __ldcg(model.words + (i64)walk.kept[n] * DIM + i);
        __stcg(walk.stand_in + i, total);
    }
    __syncthreads();
}

// Return the random state of this step's negatives. The CPU draws them one step ahead.
DEVICE u64 renew_negatives(const Model &model, Walk &walk)
{
    const u64 negatives = walk.next_negatives;
    if (walk.steps % (STEPS_DRAWN * USES_OF_A_DRAW) == 0) {
        walk.drawn = walk.random;
        walk.random = skip(walk.random, STEPS_DRAWN * model.negatives);
    }
    walk.next_negatives = skip(walk.drawn, walk.steps++ % STEPS_DRAWN * model.negatives);
    return negatives;
}

// Step once for each tag. The words move with one of them, drawn at random.
DEVICE void step_with_tags(const Model &model, Walk &walk, const Piece &piece, Turn &turn, float alpha, Tally &tally)
{
    turn.negatives = renew_negatives(model, walk);
    const int leader = piece.tag_count > 1 ? below(draw(walk.random), piece.tag_count) : 0;
    for (int t = 0; t < max(piece.tag_count, 1); t++) {
        turn.document = walk.stand_in;
        turn.document_rate = alpha * STAND_IN_RATE;
        if (piece.tag_count) {
            const i64 row = piece.tags[t];
            turn.document = row < 0 ? nullptr : model.documents + row * DIM;
            turn.document_rate = row < 0 ? 0 : alpha * model.document_rates[row];
        }
        turn.alpha = t == leader ? alpha : 0;
        take_step(model, turn, walk.rows, tally);
    }
}

// Take every step of a piece that has `count` kept tokens.
DEVICE void walk_piece(const Model &model, Walk &walk, const Piece &piece, int count, float alpha, float change, Tally &tally)
{
    const float slope = change / max(count, 1);
    int size = ANCHORS, reach = model.window, stop = 0;
    Turn turn;
    turn.margin = model.margin * sqrtf(fmaxf(model.short_length / (count + 1), 1));
    turn.pair_weight = model.pair_weight;
    if (!piece.tag_count) start_stand_in(model, walk, count);
    if (model.window && model.shrink_windows) {
        size = model.window + 1;
        reach = 0;
        if (count > size) stop -= below(draw(walk.random), size);
    } else {
        turn.pair_weight *= 4.0f / max(min(2 * model.window, count - 1), 4);
    }
    while (stop < count) {
        const int first = max(stop, 0);
        stop = min(stop + size, count);
        const int low = max(first - reach, 0);
        turn.tokens = walk.kept + low;
        turn.positives = min(stop + reach, count) - low;
        if (model.window && turn.positives == 1) continue;
        for (int anchor = first; anchor < stop; anchor += ANCHORS) {
            const int anchors = min(stop - anchor, ANCHORS), halves = walk.halves_anchors && anchors > FEW_ANCHORS;
            const int skipped = (walk.passed + anchor) & halves;
            turn.first_anchor = anchor - low + skipped;
            turn.spacing = 1 + halves;
            turn.anchors = (anchors - skipped + halves) >> halves;
            step_with_tags(model, walk, piece, turn, alpha + slope * anchor, tally);
        }
    }
    walk.passed += count;
}

DEVICE void train_slice(const Model &model, const Pieces &pieces, const Slices &slices, i64 number, Walk &walk)
{
    const i64 size = slices.sizes[number];
    const float alpha = (float)slices.alphas[number];
    const float slope = ((float)slices.alphas[number + 1] - alpha) / (size ? size : 1);
    const u64 seed = slices.seeds[number], for_tokens = draw_at(seed, 0);
    walk.next_negatives = skip(for_tokens, size);
    walk.random = skip(walk.next_negatives, model.negatives);
    walk.steps = 0;
    walk.passed = seed & 1;
    double results[3] = {};
    for (i64 n = slices.bounds[number], done = 0; n < slices.bounds[number + 1]; n++) {
        const Piece piece = piece_at(pieces, n);
        const int count = subsample(model, piece, skip(for_tokens, done), walk.kept);
        if (model.bag_size) shuffle_bags(model, walk, count);
        Tally tally = {};
        walk_piece(model, walk, piece, count, alpha + slope * done, slope * piece.length, tally);
        done += piece.length;
        results[0] += count;
        results[1] += tally.loss;
        results[2] += tally.pairs;
    }
    const float loss = block_sum((float)results[1]), pairs = block_sum((float)results[2]);
    if (THREAD) return;
    atomicAdd(slices.results, results[0]);
    atomicAdd(slices.results + 1, (double)loss);
    atomicAdd(slices.results + 2, (double)pairs);
}

// The scratch holds the stand-in, the kept tokens, and any rows that shared memory has no room for.
extern "C" __global__ void __launch_bounds__(THREADS, 6) train(const Model model, const Pieces pieces, const Slices slices)
{
    __shared__ u64 number;
    Walk walk;
    walk.stand_in = (float *)own_scratch(pieces);
    walk.kept = (int *)(walk.stand_in + DIM);
#if HAS_SHARED_ROWS
    extern __shared__ Row shared_rows[];
    walk.rows = shared_rows;
#else
    walk.rows = (Row *)(walk.stand_in + (DIM + pieces.longest + 3) / 4 * 4);
#endif
    walk.halves_anchors = slices.halves_anchors && model.window >= FEW_ANCHORS;
    while (true) {
        if (THREAD == 0) number = atomicAdd(slices.next, 1ULL);
        __syncthreads();
        if (number >= (u64)slices.count) return;
        train_slice(model, pieces, slices, (i64)number, walk);
    }
}
