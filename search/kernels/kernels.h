/* The arithmetic over a node's edges, eight at a time. edges.pxd describes it.
 *
 * body.h has each kernel once, and each C file here gives it one instruction set. All of them
 * round alike and add in the same order, so they give the same bits.
 */
#ifndef BATCHMATE_SEARCH_KERNELS_H
#define BATCHMATE_SEARCH_KERNELS_H

#include <stdint.h>

#include "common/vector.h"

enum { BM_LANES = 8, BM_MOST_EDGES = 416, BM_FINAL = 6, BM_HOLDS = 16, BM_ONE = 32767 };

/* The kernels read the first sixteen bytes as four little-endian words. */
typedef struct {
    uint64_t in_flight : 16;
    int64_t visits : 48;
    int16_t value;
    uint16_t draw;
    uint16_t prior;
    int8_t mate;
    uint8_t flags;
    uint32_t child;
    uint16_t move;
    uint8_t moves_left;
    uint8_t cycles;
} bm_edge;

typedef struct {
    float value[BM_MOST_EDGES], bonus[BM_MOST_EDGES], load[BM_MOST_EDGES], score[BM_MOST_EDGES];
} bm_candidates;

typedef struct { float visits, in_flight, tried_prior, unused; } bm_totals;
typedef struct { float visits, weight, value, draw, any_sure; } bm_weighted;
typedef struct { float score, runner_up; int index; } bm_choice;
typedef struct { float visits, slope, unused[2]; } bm_demand;

typedef struct {
    void (*total)(const bm_edge* edges, int count, bm_totals* totals);
    void (*rate)(const bm_edge* edges, int count, float draw_value, float untried, float explore,
                 bm_candidates* candidates, bm_choice* choice);
    void (*choose)(const float* scores, int count, bm_choice* choice);
    void (*demand)(const bm_candidates* candidates, int count, float cutoff, bm_demand* sums);
    void (*weigh)(const bm_edge* edges, int count, float draw_value, float utility,
                  float sharpness, float prior_weight, bm_weighted* sums);
} bm_edge_kernels;

extern const bm_edge_kernels bm_edges_plain, bm_edges_avx2, bm_edges_avx512, bm_edges_neon;

/* The CPU must have the level. */
static inline const bm_edge_kernels* bm_edge_kernels_for(int level) {
#if BM_X86
    if (level >= BM_LEVEL_AVX512) return &bm_edges_avx512;
    if (level >= BM_LEVEL_AVX2) return &bm_edges_avx2;
#elif BM_NEON
    if (level >= BM_LEVEL_AVX2) return &bm_edges_neon;
#endif
    return &bm_edges_plain;
}

#endif
