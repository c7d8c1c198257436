/* The kernels that `kernels.h` describes, in the vector operations of the file that includes this.
 *
 * A Vector is LANES floats, or as many Pairs. HEIGHT rows of two vectors fill its registers.
 */
#include <math.h>
#include <string.h>

enum { HALF = BLOCK / 2, VECTORS = BLOCK / LANES, DEPTH = 128 };
enum { FLOATS, PAIRS };
enum { AHEAD = 24 }; /* how many rows, or lines, to ask memory for before they are needed */

OP void prefetch_row(const float* row) {
    bm_prefetch(row + AHEAD * BLOCK);
    bm_prefetch(row + AHEAD * BLOCK + HALF);
}

OP Vector load_pairs(const Pair* pairs) { return load((const float*)pairs); }
OP void store_pairs(Pair* pairs, Vector values) { store((float*)pairs, values); }

/* out[row][column] += the sum over k of a[row * a_row + k * a_step] . b[k][column], in floats or
 * in Pairs. */
OP void multiply(int in_pairs, const void* a, ptrdiff_t a_row, ptrdiff_t a_step, const void* b,
                 int rows, int depth, int columns, int add, float* out) {
    for (int column = 0; column < columns; column += 2 * LANES) {
        for (int row = 0; row < rows; row += HEIGHT) {
            float* corner = out + row * columns + column;
            Vector left[HEIGHT], right[HEIGHT];
            for (int i = 0; i < HEIGHT; i++) {
                left[i] = add ? load(corner + i * columns) : splat(0);
                right[i] = add ? load(corner + i * columns + LANES) : splat(0);
            }
            const float *from_a = (const float*)a + row * a_row, *from_b = (const float*)b + column;
            for (int k = 0; k < depth; k++, from_a += a_step, from_b += columns) {
                Vector first = load(from_b), second = load(from_b + LANES);
                for (int i = 0; i < HEIGHT; i++) {
                    float number; /* It may be a Pair, which only `memcpy` may read as a float. */
                    memcpy(&number, from_a + i * a_row, sizeof number);
                    Vector factor = splat(number);
                    left[i] = in_pairs ? dot_plus(factor, first, left[i])
                                       : times_plus(factor, first, left[i]);
                    right[i] = in_pairs ? dot_plus(factor, second, right[i])
                                        : times_plus(factor, second, right[i]);
                }
            }
            for (int i = 0; i < HEIGHT; i++) {
                store(corner + i * columns, left[i]);
                store(corner + i * columns + LANES, right[i]);
            }
        }
    }
}

#include "trunk.h"
#include "heads.h"
#include "tables.h"

const Kernels KERNELS = {NAME, look_up, heads, backward, gather, update, fold, fold_to_bytes};
