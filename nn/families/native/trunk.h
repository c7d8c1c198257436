/* A position's trunk, from its rows of the table, with the kernel that suits the CPU. */
#ifndef BATCHMATE_TRUNK_H
#define BATCHMATE_TRUNK_H

#include "nn/families/native/sums.h"

/* Each unit is the square of a clipped sum. `width` is a multiple of BM_LINE.
 * Whole rows are asked for first, or each line would wait for memory in its turn. */
typedef void (*bm_trunk_kernel)(const int8_t* table, int width, const int32_t* rows, int count,
                                float* out);

#define BM_TRUNK(target, kind)                                                              \
    target static void bm_trunk_##kind(const int8_t* table, int width, const int32_t* rows, \
                                       int count, float* out) {                             \
        for (int row = 0; row < count; row++)                                               \
            for (int line = 0; line < width; line += BM_LINE)                               \
                bm_prefetch(table + rows[row] * (ptrdiff_t)width + line);                   \
        for (int line = 0; line < width; line += BM_LINE) {                                 \
            BM_ALIGNED uint8_t sums[BM_LINE];                                               \
            bm_sum_line_##kind(table + line, width, rows, count, sums);                     \
            for (int i = 0; i < BM_LINE; i++) out[line + i] = (uint16_t)(sums[i] * sums[i]); \
        }                                                                                   \
    }

#define BM_ANY_CPU
BM_TRUNK(BM_ANY_CPU, plain)
#if BM_X86
BM_TRUNK(BM_AVX2, avx2)
BM_TRUNK(BM_AVX512, avx512)
#elif BM_NEON
BM_TRUNK(BM_ANY_CPU, neon)
#endif

/* The CPU must have the level. */
static inline bm_trunk_kernel bm_trunk_for(int level) {
#if BM_X86
    if (level >= BM_LEVEL_AVX512) return bm_trunk_avx512;
    if (level >= BM_LEVEL_AVX2) return bm_trunk_avx2;
#elif BM_NEON
    if (level >= BM_LEVEL_AVX2) return bm_trunk_neon;
#endif
    return bm_trunk_plain;
}

#endif
