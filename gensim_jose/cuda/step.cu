// The block step of simd/block_body.h, taken by all threads of one thread block.
//
// Each row is read once, at length 1, and written once, as x + t g. Other thread blocks write to
// the same rows without locks, and their writes do not reach the L1 cache, so rows bypass it.

#define ANCHORS 8
#define LONGEST 64.0f // the highest rate

// A few neighbouring threads read a row together, in the widest packs that its size allows.
#if DIM % 4 == 0
typedef float4 Pack;
#elif DIM % 2 == 0
typedef float2 Pack;
#else
typedef float Pack;
#endif
#define WIDTH ((int)sizeof(Pack) / 4)
#define PACKS (DIM / WIDTH)
#define READERS (DIM <= 128 ? 4 : DIM <= 256 ? 8 : DIM <= 512 ? 16 : 32)
#define PACKS_A_READER ((PACKS + READERS - 1) / READERS)

union Numbers {
    Pack pack;
    float at[WIDTH];
};

// A row in working memory. Its size is an odd multiple of 16, so rows start in different banks.
struct alignas(16) Row {
    float vector[(DIM + 7) / 8 * 8];
    // For a word, with each anchor: their product, the weight of their pair, how much the word
    // pulls that context, and how much that anchor moves the word.
    float scores[ANCHORS], closeness[ANCHORS], pulls[ANCHORS], moves[ANCHORS];
    float *target; // null if the row is frozen
    float rate;
};
static_assert(sizeof(Row) == ROW_BYTES, "source.py must know the size of a Row");

// Where each kind of row starts. The words are the negatives, and then the positives.
enum { ANCHOR_ROWS = 0, DOCUMENT_ROW = ANCHORS, CONTEXT_ROWS, WORD_ROWS = CONTEXT_ROWS + ANCHORS };

// What one step is taken on.
struct Turn {
    const int *tokens;
    int positives;             // how many tokens
    int first_anchor, anchors; // up to ANCHORS of them are contexts too
    int spacing;               // tokens from one anchor to the next, and so an anchor's weight
    u64 negatives;             // the random state that they are drawn from
    float margin, pair_weight;
    float alpha;     // for words and contexts
    float *document; // null for none
    float document_rate;
};

// One thread's part of the loss, and of the pairs, which count by their closeness.
struct Tally {
    float loss, pairs;
};

DEVICE int draw_negative(const Model &model, u64 state, int number)
{
    const u64 bits = draw_at(state, number);
    const int row = below(bits, model.word_count);
    const uint2 entry = ((const uint2 *)model.alias)[row];
    return (u32)bits >= entry.x ? (int)entry.y : row;
}

// Find the model's row for a place in working memory, and its rate. Null stands for zeros.
DEVICE float *source_of(const Model &model, const Turn &turn, int place, float &rate)
{
    if (place == DOCUMENT_ROW) {
        rate = turn.document_rate;
        return turn.document;
    }
    const int anchor = place - CONTEXT_ROWS, negative = place - WORD_ROWS, positive = negative - model.negatives;
    const bool is_context = place < WORD_ROWS, is_negative = !is_context && positive < 0;
    if (is_context ? anchor >= turn.anchors || !model.window : positive >= turn.positives) return nullptr;
    const int token = is_context ? turn.first_anchor + anchor * turn.spacing : positive;
    const int word = is_negative ? draw_negative(model, turn.negatives, negative) : turn.tokens[token];
    rate = turn.alpha * (is_negative ? model.negative_rate : 1);
    rate *= (is_context ? model.context_rates : model.word_rates)[word];
    return (is_context ? model.contexts : model.words) + (i64)word * DIM;
}

DEVICE void read_rows(const Model &model, const Turn &turn, Row *rows)
{
    const int reader = THREAD % READERS, end = WORD_ROWS + model.negatives + turn.positives;
    for (int first = DOCUMENT_ROW; first < end; first += THREADS / READERS) {
        const int place = first + THREAD / READERS;
        float rate = 0, squared = 0;
        float *source = source_of(model, turn, place, rate);
        Numbers x[PACKS_A_READER] = {};
        UNROLL for (int k = 0, i = reader; k < PACKS_A_READER; k++, i += READERS)
            if (source && i < PACKS) x[k].pack = __ldcg((const Pack *)source + i);
        UNROLL for (int k = 0; k < PACKS_A_READER; k++)
            UNROLL for (int j = 0; j < WIDTH; j++) squared += x[k].at[j] * x[k].at[j];
        const float scale = rsqrtf(fmaxf(group_sum<READERS>(squared), TINY));
        if (place >= end) continue;
        Row &row = rows[place];
        UNROLL for (int k = 0, i = reader; k < PACKS_A_READER; k++, i += READERS) {
            UNROLL for (int j = 0; j < WIDTH; j++) x[k].at[j] *= scale;
            if (i < PACKS) ((Pack *)row.vector)[i] = x[k].pack;
        }
        if (reader == 0) {
            row.rate = fminf(rate * turn.pair_weight, LONGEST);
            row.target = rate > 0 ? source : nullptr;
        }
    }
}

// From here on, the step works on N anchors. Those that the turn lacks are in no pair.
template <int N> DEVICE void make_anchors(const Model &model, Row *rows)
{
    for (int i = THREAD; i < DIM; i += THREADS) {
        const float shift = model.document_weight * rows[DOCUMENT_ROW].vector[i];
        UNROLL for (int a = 0; a < N; a++) rows[ANCHOR_ROWS + a].vector[i] = rows[CONTEXT_ROWS + a].vector[i] + shift;
    }
}

DEVICE float closeness_of(const Model &model, const Turn &turn, int anchor, int positive)
{
    const int distance = abs(turn.first_anchor + anchor * turn.spacing - positive);
    if (anchor >= turn.anchors || distance > model.window || (model.window && !distance)) return 0;
    return __fdividef((float)turn.spacing, 1 + model.fading * max(distance - 1, 0));
}

// The first product. A thread has one word and one anchor, here and in weigh_pairs.
template <int N> DEVICE void score_pairs(const Model &model, const Turn &turn, Row *rows)
{
    const int a = THREAD % N;
    const Pack *anchor = (const Pack *)rows[ANCHOR_ROWS + a].vector;
    for (int n = THREAD / N; n < model.negatives + turn.positives; n += THREADS / N) {
        Row &word = rows[WORD_ROWS + n];
        float totals[WIDTH] = {}, score = 0;
        _Pragma("unroll 5") for (int i = 0; i < PACKS; i++) {
            const Numbers x = {((const Pack *)word.vector)[i]}, y = {anchor[i]};
            UNROLL for (int j = 0; j < WIDTH; j++) totals[j] += x.at[j] * y.at[j];
        }
        UNROLL for (int j = 0; j < WIDTH; j++) score += totals[j];
        word.scores[a] = score;
        word.closeness[a] = closeness_of(model, turn, a, n - model.negatives);
    }
}

// The hinge: sum the closeness of each anchor's and word's active pairs, negated for negatives.
template <int N> DEVICE void weigh_pairs(const Model &model, const Turn &turn, Row *rows, Tally &tally)
{
    const Row *negatives = rows + WORD_ROWS, *positives = negatives + model.negatives;
    const int a = THREAD % N, count = model.negatives + turn.positives;
    for (int first = 0; first < count; first += THREADS / N) {
        const int n = first + THREAD / N;
        Row &word = rows[WORD_ROWS + min(n, count - 1)];
        const float score = word.scores[a];
        float weight = 0;
        if (n < model.negatives) {
            for (int p = 0; p < turn.positives; p++)
                weight -= positives[p].scores[a] - turn.margin < score ? positives[p].closeness[a] : 0;
        } else if (n < count) {
            const float bar = score - turn.margin, closeness = word.closeness[a];
            for (int q = 0; q < model.negatives; q++) {
                const float slack = negatives[q].scores[a] - bar;
                weight += slack > 0 ? closeness : 0;
                tally.loss += closeness * fmaxf(slack, 0);
            }
            tally.pairs += closeness * model.negatives;
        }
        // A push could flip a negative over. Shortened so, it has the direction of the tangent step.
        const float shortening = fmaxf(1 - word.rate * group_sum<N>(weight * score), 1);
        if (n >= count) continue;
        const float multiplier = n < model.negatives ? __fdividef(1, shortening) : 1 - model.damping * score;
        word.pulls[a] = weight;
        word.moves[a] = word.rate * weight * multiplier;
    }
}

DEVICE void write(const Row &row, int i, float value)
{
    if (row.target) __stcg(row.target + i, value);
}

// The other two products. A thread has one dimension, so a word that stands twice keeps its last write.
template <int N> DEVICE void move_rows(const Model &model, const Turn &turn, const Row *rows)
{
    for (int i = THREAD; i < DIM; i += THREADS) {
        float anchors[N], pulls[N] = {}, total = 0;
        UNROLL for (int a = 0; a < N; a++) anchors[a] = rows[ANCHOR_ROWS + a].vector[i];
        _Pragma("unroll 4") for (int n = 0; n < model.negatives + turn.positives; n++) {
            const Row &word = rows[WORD_ROWS + n];
            const float x = word.vector[i];
            float moved = x;
            UNROLL for (int a = 0; a < N; a++) {
                pulls[a] += word.pulls[a] * x;
                moved += word.moves[a] * anchors[a];
            }
            write(word, i, moved);
        }
        UNROLL for (int a = 0; a < N; a++) {
            const Row &context = rows[CONTEXT_ROWS + a];
            write(context, i, context.vector[i] + context.rate * pulls[a]);
            total += pulls[a];
        }
        const Row &document = rows[DOCUMENT_ROW];
        write(document, i, document.vector[i] + document.rate * total);
    }
}

template <int N> DEVICE void learn(const Model &model, const Turn &turn, Row *rows, Tally &tally)
{
    make_anchors<N>(model, rows);
    __syncthreads();
    score_pairs<N>(model, turn, rows);
    __syncthreads();
    weigh_pairs<N>(model, turn, rows, tally);
    __syncthreads();
    move_rows<N>(model, turn, rows);
}

DEVICE void take_step(const Model &model, const Turn &turn, Row *rows, Tally &tally)
{
    read_rows(model, turn, rows);
    __syncthreads();
    if (turn.anchors <= ANCHORS / 2) learn<ANCHORS / 2>(model, turn, rows, tally);
    else learn<ANCHORS>(model, turn, rows, tally);
    __syncthreads();
}
