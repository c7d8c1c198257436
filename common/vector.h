/* Which vector instructions this CPU has, so that one portable build can choose its kernels.
 *
 * A kernel for x86-64 goes inside `#if BM_X86` and is marked BM_AVX2 or BM_AVX512, as is every
 * function that it inlines. It may be called only if `bm_vector_level()` reaches its level.
 * Every ARM64 has NEON, so a kernel inside `#if BM_NEON` needs no check.
 */
#ifndef BATCHMATE_VECTOR_H
#define BATCHMATE_VECTOR_H

enum {
    BM_LEVEL_PLAIN,
    BM_LEVEL_AVX2,  /* with FMA; on ARM64, this level is NEON */
    BM_LEVEL_AVX512 /* F, DQ, BW, VL and VNNI */
};

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define BM_X86 1
#include <immintrin.h>
#elif defined(__aarch64__) || defined(_M_ARM64)
#define BM_NEON 1
#include <arm_neon.h>
#endif

#if defined(_MSC_VER) && !defined(__clang__) /* It allows any intrinsic in any function. */
#include <intrin.h>
#define BM_AVX2
#define BM_AVX512
#define BM_BFLOAT16
#define BM_ALIGNED __declspec(align(64))
#define BM_INLINE static __forceinline
#else
#define BM_AVX2 __attribute__((target("avx2,fma,popcnt")))
#define BM_AVX512 \
    __attribute__((target("avx2,fma,popcnt,avx512f,avx512dq,avx512bw,avx512vl,avx512vnni")))
#define BM_BFLOAT16 \
    __attribute__((target("avx2,fma,popcnt,avx512f,avx512dq,avx512bw,avx512vl,avx512vnni,avx512bf16")))
#define BM_ALIGNED __attribute__((aligned(64)))
#define BM_INLINE static inline __attribute__((always_inline))
#endif

/* The highest level that both the CPU and the operating system support. Ask once: it is slow. */
static inline int bm_vector_level(void) {
#if BM_X86 && defined(_MSC_VER) && !defined(__clang__)
    const unsigned fma_and_xsave = 1u << 12 | 1u << 27;
    const unsigned avx512 = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;
    int highest[4], basic[4], extended[4];
    __cpuid(highest, 0);
    __cpuid(basic, 1);
    if (highest[0] < 7 || (basic[2] & fma_and_xsave) != fma_and_xsave) return BM_LEVEL_PLAIN;
    __cpuidex(extended, 7, 0);
    if ((_xgetbv(0) & 0x06) != 0x06 || !(extended[1] & 1 << 5)) return BM_LEVEL_PLAIN;
    if ((_xgetbv(0) & 0xE6) != 0xE6 || (extended[1] & avx512) != avx512) return BM_LEVEL_AVX2;
    return extended[2] & 1 << 11 ? BM_LEVEL_AVX512 : BM_LEVEL_AVX2;
#elif BM_X86
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return BM_LEVEL_PLAIN;
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")
                   && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")
                   && __builtin_cpu_supports("avx512vnni")
               ? BM_LEVEL_AVX512
               : BM_LEVEL_AVX2;
#elif BM_NEON
    return BM_LEVEL_AVX2;
#else
    return BM_LEVEL_PLAIN;
#endif
}

/* Whether a CPU at BM_LEVEL_AVX512 can also run kernels marked BM_BFLOAT16. */
static inline int bm_has_bfloat16(void) {
#if BM_X86 && defined(_MSC_VER) && !defined(__clang__)
    int extended[4];
    __cpuidex(extended, 7, 1);
    return extended[0] >> 5 & 1;
#elif BM_X86
    return __builtin_cpu_supports("avx512bf16");
#else
    return 0;
#endif
}

#endif
