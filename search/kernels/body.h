/* The kernels. The file that includes this defines TARGET, KERNELS, the types Floats and Words,
 * and the operations on them. */
#include <math.h>

typedef struct { Floats visits, in_flight, value, draw, prior, mate, is_final, is_sure; } Lanes;
typedef struct { Floats top, second, index; } Leaders;

static const float PLACES[BM_LANES] = {0, 1, 2, 3, 4, 5, 6, 7};

#define ZERO splat(0)
#define BARRED splat(-INFINITY)
#define LOW_HALF(words) to_floats(shift_right(shift_left(words, 16), 16))
#define HIGH_HALF(words) to_floats(shift_right(words, 16))

/* Lanes past `count` are zeros. */
TARGET BM_INLINE Lanes read_lanes(const bm_edge* edges, int count) {
    Words words[4];
    Lanes lanes;
    read_words(edges, count < BM_LANES ? count : BM_LANES, words);
    lanes.in_flight = LOW_HALF(words[0]);
    lanes.visits = add(HIGH_HALF(words[0]), mul(to_floats(words[1]), splat(65536)));
    lanes.value = mul(to_floats(shift_left(words[2], 16)), splat(1.0f / BM_ONE / 65536));
    lanes.draw = mul(HIGH_HALF(words[2]), splat(1.0f / BM_ONE));
    lanes.prior = as_floats(shift_left(words[3], 16));
    lanes.mate = to_floats(keep_bits(words[3], 0xFF << 16));
    lanes.is_final = to_floats(keep_bits(words[3], BM_FINAL << 24));
    lanes.is_sure = to_floats(keep_bits(words[3], 0xFF << 16 | (BM_FINAL | BM_HOLDS) << 24));
    return lanes;
}

TARGET BM_INLINE void enter_scores(Leaders* leaders, Floats scores, int first, int count) {
    Floats places = add(load(PLACES), splat((float)first));
    scores = if_above(splat((float)count), places, scores, BARRED);
    leaders->second = larger(leaders->second, smaller(scores, leaders->top));
    leaders->index = if_above(scores, leaders->top, places, leaders->index);
    leaders->top = larger(leaders->top, scores);
}

TARGET BM_INLINE void name_best(const Leaders* leaders, bm_choice* choice) {
    Floats top = largest(leaders->top);
    Floats tied = if_above(top, leaders->top, BARRED, sub(ZERO, leaders->index));
    Floats first = largest(tied);
    choice->score = first_lane(top);
    choice->index = (int)-first_lane(first);
    choice->runner_up = first_lane(largest(if_above(first, tied, leaders->top, leaders->second)));
}

TARGET static void total(const bm_edge* edges, int count, bm_totals* totals) {
    Floats visits = ZERO, in_flight = ZERO, tried_prior = ZERO;
    for (int first = 0; first < count; first += BM_LANES) {
        Lanes lanes = read_lanes(edges + first, count - first);
        visits = add(visits, lanes.visits);
        in_flight = add(in_flight, lanes.in_flight);
        tried_prior = add(tried_prior, if_above(lanes.visits, ZERO, lanes.prior, ZERO));
    }
    store_sums(&totals->visits, visits, in_flight, tried_prior, ZERO);
}

TARGET static void rate(const bm_edge* edges, int count, float draw_value, float untried,
                        float explore, bm_candidates* candidates, bm_choice* choice) {
    Leaders leaders = {BARRED, BARRED, ZERO};
    for (int first = 0; first < count; first += BM_LANES) {
        Lanes lanes = read_lanes(edges + first, count - first);
        Floats value = add(lanes.value, mul(splat(draw_value), lanes.draw));
        Floats bonus = mul(splat(explore), lanes.prior);
        Floats burden = add(add(lanes.visits, lanes.in_flight), splat(1));
        value = if_above(add(lanes.visits, lanes.is_final), ZERO, value, splat(untried));
        value = if_above(lanes.mate, ZERO, BARRED, value);
        Floats score = add(value, divide(bonus, burden));
        store(candidates->value + first, value);
        store(candidates->bonus + first, bonus);
        store(candidates->load + first, burden);
        store(candidates->score + first, score);
        enter_scores(&leaders, score, first, count);
    }
    name_best(&leaders, choice);
}

TARGET static void choose(const float* scores, int count, bm_choice* choice) {
    Leaders leaders = {BARRED, BARRED, ZERO};
    for (int first = 0; first < count; first += BM_LANES)
        enter_scores(&leaders, load(scores + first), first, count);
    name_best(&leaders, choice);
}

TARGET static void demand(const bm_candidates* candidates, int count, float cutoff,
                          bm_demand* sums) {
    Floats visits = ZERO, slope = ZERO;
    for (int first = 0; first < count; first += BM_LANES) {
        Floats per_gap = divide(splat(1), sub(splat(cutoff), load(candidates->value + first)));
        Floats full_load = mul(load(candidates->bonus + first), per_gap);
        Floats more = sub(full_load, load(candidates->load + first));
        more = if_above(splat((float)(count - first)), load(PLACES), more, ZERO);
        /* Visits are whole, which adds a half on average. */
        visits = add(visits, if_above(more, ZERO, add(more, splat(0.5f)), ZERO));
        slope = add(slope, if_above(more, ZERO, mul(full_load, per_gap), ZERO));
    }
    store_sums(&sums->visits, visits, slope, ZERO, ZERO);
}

TARGET static void weigh(const bm_edge* edges, int count, float draw_value, float utility,
                         float sharpness, float prior_weight, bm_weighted* sums) {
    Floats visits = ZERO, weights = ZERO, values = ZERO, draws = ZERO, sure = ZERO;
    for (int first = 0; first < count; first += BM_LANES) {
        Lanes lanes = read_lanes(edges + first, count - first);
        Floats advantage = sub(add(lanes.value, mul(splat(draw_value), lanes.draw)), splat(utility));
        /* Its fourth power is close to exp(sharpness * advantage), but cheap, and bounded so that
         * no fluke takes over. */
        Floats root = add(splat(1), mul(splat(sharpness / 4), advantage));
        root = smaller(larger(root, splat(0.05f)), splat(2));
        root = mul(root, root);
        Floats weight = mul(add(lanes.visits, mul(splat(prior_weight), lanes.prior)), mul(root, root));
        weight = if_above(lanes.visits, ZERO, weight, ZERO);
        visits = add(visits, lanes.visits);
        weights = add(weights, weight);
        values = add(values, mul(weight, lanes.value));
        draws = add(draws, mul(weight, lanes.draw));
        sure = larger(sure, lanes.is_sure);
    }
    store_sums(&sums->visits, visits, weights, values, draws);
    sums->any_sure = first_lane(largest(sure));
}

const bm_edge_kernels KERNELS = {total, rate, choose, demand, weigh};
