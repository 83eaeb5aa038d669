// Enough of CUDA to run the kernels' own source on the host.
//
// A block's threads are coroutines, each of which runs until the next barrier. Blocks run in turn.
#undef _FORTIFY_SOURCE // it forbids a jump to another stack
#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ thread_local // this implies static, and may follow extern
#define __popc __builtin_popcount
#define __clz __builtin_clz
#define __ffs __builtin_ffs

struct alignas(16) float4 { float x, y, z, w; };
struct alignas(8) float2 { float x, y; };
struct alignas(8) uint2 { unsigned x, y; };

static struct { unsigned x; } threadIdx, blockIdx, gridDim;

static int min(int x, int y) { return x < y ? x : y; }
static int max(int x, int y) { return x > y ? x : y; }
static float rsqrtf(float x) { return 1 / sqrtf(x); }
static float __fdividef(float x, float y) { return x / y; }
template <class T> T __ldcg(const T *from) { return *from; }
template <class T> void __stcg(T *to, T x) { *to = x; }

template <class T> T atomicAdd(T *to, T x)
{
    const T old = *to;
    *to += x;
    return old;
}

static int atomicCAS(int *to, int expected, int x)
{
    const int old = *to;
    if (old == expected) *to = x;
    return old;
}

enum { MOST_THREADS = 256, STACK_BYTES = 1 << 16 };
static jmp_buf resumptions[MOST_THREADS], scheduler;
static char stacks[MOST_THREADS][STACK_BYTES];
static void (*body)();
static unsigned ended;

static __attribute__((noinline)) void __syncthreads()
{
    if (!_setjmp(resumptions[threadIdx.x])) _longjmp(scheduler, 1);
}

static float __shfl_xor_sync(unsigned, float x, int distance)
{
    static float offered[MOST_THREADS];
    offered[threadIdx.x] = x;
    __syncthreads();
    x = offered[threadIdx.x ^ distance];
    __syncthreads();
    return x;
}

static unsigned __ballot_sync(unsigned, bool vote)
{
    static bool votes[MOST_THREADS];
    unsigned bits = 0;
    votes[threadIdx.x] = vote;
    __syncthreads();
    for (int lane = 0; lane < 32; lane++) bits |= (unsigned)votes[threadIdx.x / 32 * 32 + lane] << lane;
    __syncthreads();
    return bits;
}

// A thread runs the kernel again whenever it is resumed after its end.
static void thread()
{
    for (__syncthreads();; __syncthreads()) {
        body();
        ended++;
    }
}

static __attribute__((noinline)) void start_thread()
{
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stacks[threadIdx.x];
    context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, thread, 0);
    if (!_setjmp(scheduler)) setcontext(&context);
}

static __attribute__((noinline)) void resume_thread()
{
    if (!_setjmp(scheduler)) _longjmp(resumptions[threadIdx.x], 1);
}

// Returns 0 if some threads of a block ended while others waited at a barrier.
static int launch(unsigned blocks, unsigned threads, void (*kernel)())
{
    body = kernel;
    gridDim.x = blocks;
    for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) start_thread();
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
        for (ended = 0; !ended;)
            for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) resume_thread();
        if (ended != threads) return 0;
    }
    return 1;
}

static void **arguments;
#define ARGUMENT(Type, n) (*(Type *)arguments[n])
#define ENTRY(name, ...)                                                    \
    extern "C" int launch_##name(unsigned blocks, unsigned threads, void **given) \
    {                                                                       \
        arguments = given;                                                  \
        return launch(blocks, threads, [] { name(__VA_ARGS__); });          \
    }
