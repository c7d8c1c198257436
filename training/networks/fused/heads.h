/* Part of `body.h`: the hidden layer, the value and the policy, with their losses. */

/* e to a power of at most 0, as a short series raised to the 64th: within 1e-5 of the truth. */
OP Vector exponential(Vector power) {
    Vector x = times(most(power, splat(-40)), splat(1.0f / 64)), series = splat(1.0f / 120);
    const float terms[] = {1.0f / 24, 1.0f / 6, 0.5f, 1, 1};
    for (int i = 0; i < 5; i++) series = times_plus(series, x, splat(terms[i]));
    for (int i = 0; i < 6; i++) series = times(series, series);
    return series;
}

OP Vector products(const float* first, const float* second, int length, Vector sum) {
    for (int i = 0; i < length; i += LANES)
        sum = times_plus(load(first + i), load(second + i), sum);
    return sum;
}

OP void add_scaled(float* sum, const float* row, float factor, int length) {
    for (int i = 0; i < length; i += LANES)
        store(sum + i, times_plus(splat(factor), load(row + i), load(sum + i)));
}

OP void rectify(float* units, int length) {
    for (int i = 0; i < length; i += LANES) store(units + i, most(splat(0), load(units + i)));
}

/* Keeps the gradients of the units that are above 0. */
OP void rectify_grad(float* grad, const float* units, int length) {
    for (int i = 0; i < length; i += LANES) {
        Vector is_on = least(times(load(units + i), splat(1e30f)), splat(1));
        store(grad + i, times(load(grad + i), is_on));
    }
}

/* Returns one position's loss. */
OP float policy_head(const Heads* heads, const Batch* batch, ptrdiff_t n, const float* query,
                     const Heads* grads, float* query_grad) {
    BM_ALIGNED float logits[MOST_MOVES + LANES], odds[MOST_MOVES + LANES];
    const int32_t *moves = batch->moves + n * batch->stride;
    const int32_t *tactics = batch->tactics + n * batch->stride;
    const float *table = heads->moves, *shares = batch->shares;
    const int legal = batch->counts[n], best = (int)batch->best[n];
    float highest = -1e30f, expected = 0;
    for (int i = 0; i < 3 * HALF; i += HALF) {
        bm_prefetch(moves + 2 * batch->stride + i);
        bm_prefetch(tactics + 2 * batch->stride + i);
    }
    for (int move = 0; move < legal; move++) {
        bm_prefetch(grads->moves + moves[move] * BLOCK);
        bm_prefetch(grads->moves + moves[move] * BLOCK + HALF);
        logits[move] = total(products(query, table + moves[move] * BLOCK, BLOCK, splat(0)))
                       + heads->tactics[tactics[move]];
    }
    store(logits + legal, splat(-1e30f));
    Vector tops = load(logits), sums = splat(0), grad[VECTORS], kept[VECTORS];
    for (int move = LANES; move < legal; move += LANES) tops = most(tops, load(logits + move));
    store(odds, tops);
    for (int i = 0; i < LANES; i++) highest = odds[i] > highest ? odds[i] : highest;
    for (int move = 0; move < legal; move += LANES) {
        Vector part = exponential(minus(load(logits + move), splat(highest)));
        store(odds + move, part);
        sums = plus(sums, part);
    }
    const float sum = total(sums), scale = 1 / sum, weight = batch->policy_weight / batch->size;
    const int32_t* next = n + 1 < batch->size ? moves + batch->stride : moves;
    float *table_grad = grads->moves, *bias_grad = grads->tactics;
    for (int i = 0; i < VECTORS; i++) grad[i] = splat(0), kept[i] = load(query + i * LANES);
    for (int move = 0; move < legal; move++) {
        float share = shares ? shares[n * batch->share_stride + move] : move == best;
        float slope = weight * (odds[move] * scale - share);
        ptrdiff_t at = moves[move] * BLOCK;
        bm_prefetch(table + next[move] * BLOCK);
        bm_prefetch(table + next[move] * BLOCK + HALF);
        expected += share * logits[move];
        bias_grad[tactics[move]] += slope;
        for (int i = 0; i < VECTORS; i++, at += LANES) {
            grad[i] = times_plus(splat(slope), load(table + at), grad[i]);
            store(table_grad + at, times_plus(splat(slope), kept[i], load(table_grad + at)));
        }
    }
    for (int i = 0; i < VECTORS; i++) store(query_grad + i * LANES, grad[i]);
    return batch->policy_weight * (highest + logf(sum) - expected);
}

/* Returns one position's loss. */
OP float value_head(const Heads* heads, const Batch* batch, ptrdiff_t n, float* units,
                    const Heads* grads, float* unit_grad) {
    const float *summary = batch->summary + n * SUMMARY, target = batch->targets[n];
    const float draw_weight = isnan(batch->results[n]) ? 0 : batch->draw_weight;  /* if unknown */
    const float half_draw = (batch->results[n] == 0) * (target < 0.5f ? target : 1 - target);
    const float shares[3] = {target - half_draw, 2 * half_draw, 1 - target - half_draw};
    float logits[3], odds[3], highest = -1e30f, sum = 0, expected = 0;
    rectify(units, BLOCK);
    for (int k = 0; k < 3; k++) {
        Vector parts = products(units, heads->wdl + k * BLOCK, BLOCK, splat(0));
        parts = products(summary, heads->direct_wdl + k * SUMMARY, SUMMARY, parts);
        logits[k] = total(parts) + heads->wdl_bias[k];
        highest = logits[k] > highest ? logits[k] : highest;
        expected += shares[k] * logits[k];
    }
    for (int k = 0; k < 3; k++) sum += odds[k] = expf(logits[k] - highest);
    const float ahead = (odds[0] + odds[1] / 2) / sum + 1e-9f;
    const float behind = (odds[2] + odds[1] / 2) / sum + 1e-9f;
    for (int k = 0; k < 3; k++) {
        float chance = odds[k] / sum, points = 1 - k / 2.0f;
        float slope = chance * (1 - target * points / ahead - (1 - target) * (1 - points) / behind);
        slope = (slope + draw_weight * (chance - shares[k])) / batch->size;
        add_scaled(unit_grad, heads->wdl + k * BLOCK, slope, BLOCK);
        add_scaled(grads->wdl + k * BLOCK, units, slope, BLOCK);
        add_scaled(grads->direct_wdl + k * SUMMARY, summary, slope, SUMMARY);
        grads->wdl_bias[k] += slope;
    }
    rectify_grad(unit_grad, units, BLOCK);
    return draw_weight * (highest + logf(sum) - expected) - target * logf(ahead)
           - (1 - target) * logf(behind);
}

TARGET static float heads(const Network* network, const Batch* batch, int start, int stop,
                          const Heads* grads) {
    BM_ALIGNED float units[TILE * MOST_HIDDEN], unit_grad[TILE * MOST_HIDDEN];
    BM_ALIGNED float summary[TILE][SUMMARY], outs[TILE][OUTS], out_grad[TILE][OUTS];
    const Heads* weights = &network->heads;
    const int hidden = network->hidden;
    double loss = 0;
    for (ptrdiff_t tile = start; tile < stop; tile += TILE) {
        const int count = batch->size - tile < TILE ? (int)(batch->size - tile) : TILE;
        memcpy(summary, batch->summary + tile * SUMMARY, count * sizeof summary[0]);
        memset(summary + count, 0, (TILE - count) * sizeof summary[0]);
        multiply(FLOATS, summary, SUMMARY, 1, weights->from_summary, TILE, SUMMARY, hidden, 0,
                 units);
        forward(network, batch->sums + tile * BM_LINE, batch->line_stride, units);
        for (int n = 0; n < TILE; n++)
            add_scaled(units + n * hidden, weights->hidden_bias, 1, hidden);
        rectify(units, TILE * hidden);
        multiply(FLOATS, units, hidden, 1, weights->outs, TILE, hidden, OUTS, 0, outs[0]);

        memset(out_grad, 0, sizeof out_grad);
        for (int n = 0; n < count; n++) {
            for (int i = 0; i < SUMMARY; i += HALF)
                bm_prefetch(batch->summary + (tile + TILE + n) * SUMMARY + i);
            add_scaled(outs[n], weights->out_bias, 1, OUTS);
            loss += policy_head(weights, batch, tile + n, outs[n], grads, out_grad[n]);
            loss += value_head(weights, batch, tile + n, outs[n] + BLOCK, grads,
                               out_grad[n] + BLOCK);
            add_scaled(grads->out_bias, out_grad[n], 1, OUTS);
        }

        multiply(FLOATS, units, 1, hidden, out_grad, hidden, TILE, OUTS, 1, grads->outs);
        multiply(FLOATS, out_grad, OUTS, 1, network->outs_transposed, TILE, OUTS, hidden, 0,
                 unit_grad);
        rectify_grad(unit_grad, units, TILE * hidden);
        for (int n = 0; n < count; n++)
            add_scaled(grads->hidden_bias, unit_grad + n * hidden, 1, hidden);
        multiply(FLOATS, summary, 1, SUMMARY, unit_grad, SUMMARY, TILE, hidden, 1,
                 grads->from_summary);
        pack(unit_grad, hidden, batch->by_unit + tile / 2 * hidden,
             batch->by_position + tile / 2 * hidden);
    }
    return (float)(loss / batch->size);
}
