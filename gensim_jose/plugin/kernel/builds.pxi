# Declarations of the C code in simd/, which step.h documents. A "build" is that code compiled for
# one instruction set.

cdef extern from "plugin/kernel/simd/step.h" nogil:
    enum: JOSE_ANCHORS

    ctypedef struct JoseBlock:
        int window, negatives, has_prefetchw
        float pair_weight, negative_rate, damping, fading
        float *words
        float *contexts
        const float *word_rates
        const float *context_rates
        float *own_words
        float *own_contexts
        size_t own_rows
        double loss, pairs

    ctypedef struct JoseBlockArgs:
        const int32_t *tokens
        const int32_t *negatives
        const int32_t *upcoming
        int positives, first_anchor, anchors, upcoming_count, spacing
        unsigned upcoming_anchors
        float alpha, margin, document_weight, document_rate
        float *document

    ctypedef struct JoseStep:
        float margin, pair_weight, document_weight
        int cosine_negatives
        float **rows
        const float **frozen_rows
        float *rates
        float *zero

    ctypedef struct JoseBuild:
        const char *name
        void (*block)(JoseBlock *, const JoseBlockArgs *) noexcept nogil
        float (*step)(JoseStep *, int, int, int, float *, float, float *, float) noexcept nogil
        float (*infer)(JoseStep *, int, int, const float *, float *, float) noexcept nogil
        void (*add)(float *, const float *, float, int) noexcept nogil
        float (*dot)(const float *, const float *, int) noexcept nogil
        void (*scale)(float *, const float *, float, int) noexcept nogil
        void (*sum_rows)(
            float *, const float *, const int32_t *, const float *, int64_t, int
        ) noexcept nogil
        void (*scatter_add)(float *, const int32_t *, int64_t, const float *, int) noexcept nogil

    int jose_block_open(JoseBlock *block, int dim, int max_rows)
    void jose_block_close(JoseBlock *block)
    int jose_step_open(JoseStep *step, int dim, int max_rows)
    void jose_step_close(JoseStep *step)
    const JoseBuild *jose_usable_build(int index)
    int jose_has_prefetchw()
    void jose_prefetch_row(const float *row, int dim)
    void JOSE_PREFETCH(const void *address)


def instruction_sets():
    """Return the names of the builds that this processor can run, fastest first."""
    names = []
    while jose_usable_build(len(names)) != NULL:
        names.append(jose_usable_build(len(names)).name.decode())
    return tuple(names)


cdef tuple USABLE = instruction_sets()
cdef bint HAS_PREFETCHW = jose_has_prefetchw()


def instruction_set():
    """Return the name of the build in use: GENSIM_JOSE_SIMD if that is set, or else the fastest."""
    name = os.environ.get("GENSIM_JOSE_SIMD", "").lower() or USABLE[0]
    if name not in USABLE:
        raise ValueError(
            f"GENSIM_JOSE_SIMD={name} cannot run on this processor; "
            f"unset it, or choose from {', '.join(USABLE)}"
        )
    return name


cdef const JoseBuild *build_in_use() except NULL:
    return jose_usable_build(USABLE.index(instruction_set()))
