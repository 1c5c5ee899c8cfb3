# What `make diversity` runs beside the built-in config `diversify`.
seeds: [0, 1, 2, 3, 4]
datasets: {MT: MT, ml-latest-small: ml-latest-small, Online Retail: online-retail, Last.fm: lastfm}

# 63 models at 9 discounts, each on all the validation users.
discounts: [0, 0.07, 0.15, 0.22, 0.3, 0.4, 0.5, 0.6, 0.75]
rivals:
  k-NN: {select: nearest, orientation: [user, item], shrinkage: [0, 10],
         k: [10, 20, 50, 80, 120, 200, 300]}
  EASE: {algorithm: ease, l2: [25, 50, 100, 160, 250, 400, 600, 1000]}
  RP3beta: {algorithm: rp3beta, alpha: [0.2, 0.5, 0.8], beta: [0, 0.3, 0.6], k: [20, 100, 400]}

# The paper's proposal to sample over a matrix factorisation, and its control.
others:
  factors k-NN: {select: nearest, similarity: factors, factors: 32, k: [50, 120]}
  factors k-PN: {select: exponential, rate: 2/k, similarity: factors, factors: 32, k: [50, 120]}

combiners:
  split: {validation_fraction: 0.2}
  tune: {metric: ndcg, l: 10}
  k: [2, 5, 20, 80]
  list_lengths: [10]
  metrics: [ndcg]
  methods:
    weighted_sum: {select: nearest}
    mean_centered: {select: nearest, combiner: mean_centered}
    z_score: {select: nearest, combiner: z_score}
