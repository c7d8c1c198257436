/* The arithmetic of a `.nnue` network, once for each kind of CPU. All give the same integers. */
#include <stdint.h>
#include <string.h>

#include "common/vector.h"

#define NNUE_MAX_WIDTH 3072 /* Widths are multiples of 128. */
#define NNUE_ONE 127        /* the most that an activation can be */

/* The table's rows that enter a sum, and those that leave it. */
typedef struct {
    const int16_t *come[32], *gone[32];
    int come_count, gone_count;
} NnueRows;

/* The layers after the table. Weights are in blocks of 16 units by 4 inputs, a unit's together. */
typedef struct {
    int32_t first_biases[16], second_biases[32], last[32], last_bias, padding[15];
    int8_t second[2][32 * 16];
    int8_t first[NNUE_MAX_WIDTH * 16];
} NnueHead;

typedef struct {
    /* Sets `sums`, which may be `from`, and writes the products of its halves to `out`. */
    void (*update)(int16_t *sums, const int16_t *from, const NnueRows *rows, int half,
                   uint8_t *out);
    int32_t (*run_head)(const NnueHead *head, const uint8_t *inputs, int width);
} NnueKernels;

BM_INLINE int32_t nnue_clamp(int32_t value, int32_t low, int32_t high) {
    value = value < low ? low : value;
    return value > high ? high : value;
}

BM_INLINE int32_t nnue_four(const uint8_t *inputs) {
    int32_t four;
    memcpy(&four, inputs, 4);
    return four;
}

/* Most inputs are zero. This lists the groups of four that are not, and returns how many. */
BM_INLINE int nnue_list_used(const uint8_t *inputs, int count, uint16_t *places) {
    int found = 0;
    for (int i = 0; i < count; i += 4) {
        places[found] = (uint16_t)i;
        found += nnue_four(inputs + i) != 0;
    }
    return found;
}

/* `wide` and `narrow` add a layer's products to 16 totals; `narrow` has 32 inputs. The first
 * layer's last unit skips the others, so its weights in the second are zero. */
#define NNUE_RUN_HEAD(wide, narrow)                                                       \
    int32_t first[16], second[32], total = head->last_bias;                               \
    uint8_t middle[32];                                                                   \
    memcpy(first, head->first_biases, sizeof first);                                      \
    memcpy(second, head->second_biases, sizeof second);                                   \
    wide(inputs, width, head->first, first);                                              \
    for (int i = 0; i < 16; i++) {                                                        \
        int32_t unit = nnue_clamp(first[i], -16384, 16384);                               \
        middle[i] = (uint8_t)nnue_clamp(unit * unit >> 19, 0, NNUE_ONE);                  \
        middle[16 + i] = (uint8_t)nnue_clamp(unit >> 6, 0, NNUE_ONE);                     \
    }                                                                                     \
    narrow(middle, 32, head->second[0], second);                                          \
    narrow(middle, 32, head->second[1], second + 16);                                     \
    for (int i = 0; i < 32; i++)                                                          \
        total += nnue_clamp(second[i] >> 6, 0, NNUE_ONE) * head->last[i];                 \
    return total + (int32_t)((int64_t)first[15] * 600 * 16 / (NNUE_ONE << 6));

/* Two vectors of each half stay in registers while all the rows are applied. */
#define NNUE_UPDATE(Vector, lanes, load, store, add, subtract, store_products)            \
    const int come_count = rows->come_count, gone_count = rows->gone_count;               \
    for (int i = 0; i < half; i += 2 * lanes) {                                           \
        const int j = i + lanes, k = half + i, l = k + lanes;                             \
        Vector a = load(from + i), b = load(from + j);                                    \
        Vector c = load(from + k), d = load(from + l);                                    \
        for (int n = 0; n < come_count; n++) {                                            \
            const int16_t *row = rows->come[n];                                           \
            a = add(a, load(row + i)), b = add(b, load(row + j));                         \
            c = add(c, load(row + k)), d = add(d, load(row + l));                         \
        }                                                                                 \
        for (int n = 0; n < gone_count; n++) {                                            \
            const int16_t *row = rows->gone[n];                                           \
            a = subtract(a, load(row + i)), b = subtract(b, load(row + j));               \
            c = subtract(c, load(row + k)), d = subtract(d, load(row + l));               \
        }                                                                                 \
        store(sums + i, a), store(sums + j, b), store(sums + k, c), store(sums + l, d);   \
        store_products(out + i, a, b, c, d);                                              \
    }

static void nnue_update_plain(int16_t *sums, const int16_t *from, const NnueRows *rows, int half,
                              uint8_t *out) {
    memmove(sums, from, 2 * half * sizeof *sums);
    for (int n = 0; n < rows->come_count; n++) {
        const int16_t *row = rows->come[n];
        for (int i = 0; i < 2 * half; i++) sums[i] += row[i];
    }
    for (int n = 0; n < rows->gone_count; n++) {
        const int16_t *row = rows->gone[n];
        for (int i = 0; i < 2 * half; i++) sums[i] -= row[i];
    }
    for (int i = 0; i < half; i++) {
        int16_t low = sums[i] < 0 ? 0 : sums[i], high = sums[half + i] < 0 ? 0 : sums[half + i];
        low = low > NNUE_ONE ? NNUE_ONE : low, high = high > NNUE_ONE ? NNUE_ONE : high;
        out[i] = (uint8_t)((int16_t)(low * high) >> 7);
    }
}

BM_INLINE void nnue_layer_plain(const uint8_t *inputs, int count, const int8_t *weights,
                                int32_t *totals) {
    uint16_t places[NNUE_MAX_WIDTH / 4];
    const int found = nnue_list_used(inputs, count, places);
    int32_t sums[64] = {0}; /* One for each weight of a block, which compilers can vectorise. */
    for (int n = 0; n < found; n++) {
        const int8_t *block = weights + 16 * places[n];
        const int32_t four = nnue_four(inputs + places[n]), fours[4] = {four, four, four, four};
        uint8_t repeated[16];
        memcpy(repeated, fours, 16);
        for (int part = 0; part < 64; part += 16)
            for (int i = 0; i < 16; i++) sums[part + i] += (int16_t)(repeated[i] * block[part + i]);
    }
    for (int i = 0; i < 64; i++) totals[i / 4] += sums[i];
}

static int32_t nnue_head_plain(const NnueHead *head, const uint8_t *inputs, int width) {
    NNUE_RUN_HEAD(nnue_layer_plain, nnue_layer_plain)
}

#if BM_X86

#define NNUE_LOAD256(place) _mm256_loadu_si256((const __m256i *)(place))
#define NNUE_STORE256(place, vector) _mm256_storeu_si256((__m256i *)(place), vector)

/* A negative `high` gives a product that packing turns to zero, so it needs no lower limit. */
BM_AVX2 BM_INLINE __m256i nnue_product_avx2(__m256i low, __m256i high) {
    const __m256i one = _mm256_set1_epi16(NNUE_ONE);
    low = _mm256_max_epi16(_mm256_min_epi16(low, one), _mm256_setzero_si256());
    high = _mm256_min_epi16(high, one);
    return _mm256_mulhi_epi16(_mm256_slli_epi16(low, 8), _mm256_adds_epi16(high, high));
}

BM_AVX2 BM_INLINE void nnue_products_avx2(uint8_t *out, __m256i a, __m256i b, __m256i c,
                                          __m256i d) {
    __m256i packed = _mm256_packus_epi16(nnue_product_avx2(a, c), nnue_product_avx2(b, d));
    NNUE_STORE256(out, _mm256_permute4x64_epi64(packed, 0xD8));
}

BM_AVX2 static void nnue_update_avx2(int16_t *sums, const int16_t *from, const NnueRows *rows,
                                     int half, uint8_t *out) {
    NNUE_UPDATE(__m256i, 16, NNUE_LOAD256, NNUE_STORE256, _mm256_add_epi16, _mm256_sub_epi16,
                nnue_products_avx2)
}

/* Inputs are below 128, so a pair of products cannot overflow 16 bits. */
BM_AVX2 BM_INLINE __m256i nnue_dot_avx2(__m256i totals, __m256i four, const int8_t *weights) {
    __m256i pairs = _mm256_maddubs_epi16(four, NNUE_LOAD256(weights));
    return _mm256_add_epi32(totals, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
}

BM_AVX2 BM_INLINE void nnue_wide_avx2(const uint8_t *inputs, int count, const int8_t *weights,
                                      int32_t *totals) {
    __m256i low = NNUE_LOAD256(totals), high = NNUE_LOAD256(totals + 8);
    for (int start = 0; start < count; start += 256) {
        uint64_t used = 0; /* a bit for each group of four */
        for (int i = 0; i < 256 && start + i < count; i += 32) {
            __m256i some = _mm256_cmpgt_epi32(NNUE_LOAD256(inputs + start + i),
                                              _mm256_setzero_si256());
            used |= (uint64_t)_mm256_movemask_ps(_mm256_castsi256_ps(some)) << i / 4;
        }
        for (; used; used &= used - 1) {
            const int place = start + 4 * (int)_mm_popcnt_u64(~used & (used - 1));
            __m256i four = _mm256_set1_epi32(nnue_four(inputs + place));
            low = nnue_dot_avx2(low, four, weights + 16 * place);
            high = nnue_dot_avx2(high, four, weights + 16 * place + 32);
        }
    }
    NNUE_STORE256(totals, low), NNUE_STORE256(totals + 8, high);
}

BM_AVX2 BM_INLINE void nnue_narrow_avx2(const uint8_t *inputs, int count, const int8_t *weights,
                                        int32_t *totals) {
    __m256i low = NNUE_LOAD256(totals), high = NNUE_LOAD256(totals + 8);
    for (int i = 0; i < count; i += 4) {
        __m256i four = _mm256_set1_epi32(nnue_four(inputs + i));
        low = nnue_dot_avx2(low, four, weights + 16 * i);
        high = nnue_dot_avx2(high, four, weights + 16 * i + 32);
    }
    NNUE_STORE256(totals, low), NNUE_STORE256(totals + 8, high);
}

BM_AVX2 static int32_t nnue_head_avx2(const NnueHead *head, const uint8_t *inputs, int width) {
    NNUE_RUN_HEAD(nnue_wide_avx2, nnue_narrow_avx2)
}

BM_AVX512 BM_INLINE __m512i nnue_product_avx512(__m512i low, __m512i high) {
    const __m512i one = _mm512_set1_epi16(NNUE_ONE);
    low = _mm512_max_epi16(_mm512_min_epi16(low, one), _mm512_setzero_si512());
    high = _mm512_min_epi16(high, one);
    return _mm512_mulhi_epi16(_mm512_slli_epi16(low, 8), _mm512_adds_epi16(high, high));
}

BM_AVX512 BM_INLINE void nnue_products_avx512(uint8_t *out, __m512i a, __m512i b, __m512i c,
                                              __m512i d) {
    __m512i packed = _mm512_packus_epi16(nnue_product_avx512(a, c), nnue_product_avx512(b, d));
    __m512i order = _mm512_set_epi64(7, 5, 3, 1, 6, 4, 2, 0);
    _mm512_storeu_si512(out, _mm512_permutexvar_epi64(order, packed));
}

BM_AVX512 static void nnue_update_avx512(int16_t *sums, const int16_t *from, const NnueRows *rows,
                                         int half, uint8_t *out) {
    NNUE_UPDATE(__m512i, 32, _mm512_loadu_si512, _mm512_storeu_si512, _mm512_add_epi16,
                _mm512_sub_epi16, nnue_products_avx512)
}

BM_AVX512 BM_INLINE __m512i nnue_dot_avx512(__m512i totals, int32_t four, const int8_t *weights) {
    return _mm512_dpbusd_epi32(totals, _mm512_set1_epi32(four), _mm512_loadu_si512(weights));
}

BM_AVX512 BM_INLINE void nnue_wide_avx512(const uint8_t *inputs, int count, const int8_t *weights,
                                          int32_t *totals) {
    int32_t fours[NNUE_MAX_WIDTH / 4 + 16], places[NNUE_MAX_WIDTH / 4 + 16];
    const __m512i zero = _mm512_setzero_si512();
    __m512i a = _mm512_loadu_si512(totals), b = zero, c = zero, d = zero;
    __m512i place = _mm512_slli_epi32(
        _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0), 6);
    int found = 0;
    for (int i = 0; i < count; i += 64) {
        __m512i some = _mm512_loadu_si512(inputs + i);
        __mmask16 used = _mm512_test_epi32_mask(some, some);
        _mm512_storeu_si512(fours + found, _mm512_maskz_compress_epi32(used, some));
        _mm512_storeu_si512(places + found, _mm512_maskz_compress_epi32(used, place));
        place = _mm512_add_epi32(place, _mm512_set1_epi32(16 * 64));
        found += _mm_popcnt_u32(used);
    }
    _mm512_storeu_si512(fours + found, zero), _mm512_storeu_si512(places + found, zero);
    for (int n = 0; n < found; n += 4) {
        a = nnue_dot_avx512(a, fours[n], weights + places[n]);
        b = nnue_dot_avx512(b, fours[n + 1], weights + places[n + 1]);
        c = nnue_dot_avx512(c, fours[n + 2], weights + places[n + 2]);
        d = nnue_dot_avx512(d, fours[n + 3], weights + places[n + 3]);
    }
    _mm512_storeu_si512(totals, _mm512_add_epi32(_mm512_add_epi32(a, b), _mm512_add_epi32(c, d)));
}

BM_AVX512 BM_INLINE void nnue_narrow_avx512(const uint8_t *inputs, int count,
                                            const int8_t *weights, int32_t *totals) {
    __m512i a = _mm512_loadu_si512(totals), b = _mm512_setzero_si512();
    for (int i = 0; i < count; i += 8) {
        a = nnue_dot_avx512(a, nnue_four(inputs + i), weights + 16 * i);
        b = nnue_dot_avx512(b, nnue_four(inputs + i + 4), weights + 16 * i + 64);
    }
    _mm512_storeu_si512(totals, _mm512_add_epi32(a, b));
}

BM_AVX512 static int32_t nnue_head_avx512(const NnueHead *head, const uint8_t *inputs, int width) {
    NNUE_RUN_HEAD(nnue_wide_avx512, nnue_narrow_avx512)
}

#elif BM_NEON

BM_INLINE uint8x8_t nnue_product_neon(int16x8_t low, int16x8_t high) {
    const uint8x8_t one = vdup_n_u8(NNUE_ONE);
    uint16x8_t product = vmull_u8(vmin_u8(vqmovun_s16(low), one), vmin_u8(vqmovun_s16(high), one));
    return vshrn_n_u16(product, 7);
}

BM_INLINE void nnue_products_neon(uint8_t *out, int16x8_t a, int16x8_t b, int16x8_t c,
                                  int16x8_t d) {
    vst1q_u8(out, vcombine_u8(nnue_product_neon(a, c), nnue_product_neon(b, d)));
}

static void nnue_update_neon(int16_t *sums, const int16_t *from, const NnueRows *rows, int half,
                             uint8_t *out) {
    NNUE_UPDATE(int16x8_t, 8, vld1q_s16, vst1q_s16, vaddq_s16, vsubq_s16, nnue_products_neon)
}

BM_INLINE void nnue_layer_neon(const uint8_t *inputs, int count, const int8_t *weights,
                               int32_t *totals) {
    uint16_t places[NNUE_MAX_WIDTH / 4];
    const int found = nnue_list_used(inputs, count, places);
    int32x4_t sums[4];
    for (int part = 0; part < 4; part++) sums[part] = vld1q_s32(totals + 4 * part);
    for (int n = 0; n < found; n++) {
        int8x8_t four = vreinterpret_s8_s32(vdup_n_s32(nnue_four(inputs + places[n])));
        for (int part = 0; part < 4; part++) {
            int8x16_t block = vld1q_s8(weights + 16 * (places[n] + part));
            sums[part] = vpadalq_s16(sums[part], vpaddq_s16(vmull_s8(four, vget_low_s8(block)),
                                                            vmull_s8(four, vget_high_s8(block))));
        }
    }
    for (int part = 0; part < 4; part++) vst1q_s32(totals + 4 * part, sums[part]);
}

static int32_t nnue_head_neon(const NnueHead *head, const uint8_t *inputs, int width) {
    NNUE_RUN_HEAD(nnue_layer_neon, nnue_layer_neon)
}

#endif

static inline NnueKernels nnue_kernels(int level) {
    NnueKernels chosen = {nnue_update_plain, nnue_head_plain};
#if BM_X86
    if (level == BM_LEVEL_AVX2) chosen.update = nnue_update_avx2, chosen.run_head = nnue_head_avx2;
    if (level == BM_LEVEL_AVX512)
        chosen.update = nnue_update_avx512, chosen.run_head = nnue_head_avx512;
#elif BM_NEON
    if (level) chosen.update = nnue_update_neon, chosen.run_head = nnue_head_neon;
#endif
    return chosen;
}
