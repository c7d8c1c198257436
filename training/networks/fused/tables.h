/* Part of `body.h`: AdamW for a factorised table, and adding its parts up. */

OP void adam(Rows rows, ptrdiff_t at, Vector grad) {
    Vector mean = load(rows.means + at), square = load(rows.squares + at);
    Vector squared = times(grad, grad);
    mean = times_plus(splat(rows.adam.beta1), minus(mean, grad), grad);
    square = times_plus(splat(rows.adam.beta2), minus(square, squared), squared);
    Vector step =
        over(times(mean, splat(-rows.adam.step)), plus(root(square), splat(rows.adam.epsilon)));
    store(rows.means + at, mean);
    store(rows.squares + at, square);
    store(rows.weights + at, times_plus(load(rows.weights + at), splat(rows.adam.decay), step));
}

TARGET static void update(const Factorised* table, const float* grad, const uint8_t* seen,
                          float* shared_grad) {
    const Factorised t = *table; /* A copy cannot be overwritten, so it stays in registers. */
    memset(shared_grad, 0, sizeof(float) * BLOCK * t.shared.rows);
    for (ptrdiff_t row = 0; row < t.own.rows; row++) {
        if (row + AHEAD < t.own.rows && seen[row + AHEAD]) {
            prefetch_row(t.own.weights + row * BLOCK);
            prefetch_row(t.own.means + row * BLOCK);
            prefetch_row(t.own.squares + row * BLOCK);
            prefetch_row(grad + row * BLOCK);
        }
        if (!seen[row]) continue;
        for (int j = 0; j < BLOCK; j += LANES) {
            Vector part = load(grad + row * BLOCK + j);
            adam(t.own, row * BLOCK + j, part);
            for (int factor = 0; factor < t.factor_count; factor++) {
                float* sum = shared_grad + t.factors[row * t.factor_count + factor] * BLOCK + j;
                store(sum, plus(load(sum), part));
            }
        }
    }
    for (int at = 0; at < BLOCK * t.shared.rows; at += LANES)
        adam(t.shared, at, load(shared_grad + at));
}

OP Vector folded(Factorised t, ptrdiff_t row, int j) {
    Vector sum = splat(0);
    for (int factor = 0; factor < t.factor_count; factor++)
        sum = plus(sum,
                   load(t.shared.weights + t.factors[row * t.factor_count + factor] * BLOCK + j));
    return plus(sum, load(t.own.weights + row * BLOCK + j));
}

TARGET static void fold(const Factorised* table, float* out) {
    const Factorised t = *table;
    for (ptrdiff_t row = 0; row < t.own.rows; row++)
        for (int j = 0; j < BLOCK; j += LANES) store(out + row * BLOCK + j, folded(t, row, j));
}

TARGET static void fold_to_bytes(const Factorised* table, int8_t* half_lines) {
    const Factorised t = *table;
    for (ptrdiff_t row = 0; row < t.own.rows; row++) {
        prefetch_row(t.own.weights + row * BLOCK);
        bm_prefetch(half_lines + (row + AHEAD) * BM_LINE);
        for (int j = 0; j < BLOCK; j += LANES) {
            Vector steps = times(folded(t, row, j), splat(BM_FULL));
            store_bytes(half_lines + row * BM_LINE + j,
                        most(least(steps, splat(127)), splat(-127)));
        }
    }
}
