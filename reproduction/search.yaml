# The attempt to make k-PN win: every sampler with every model, against that model's own k-NN.
#
# The rule: for each dataset and model, choose the sampler and k with the largest mean gap on
# `choosing_seeds`, among those that have a gap in all of them. Report it on `fresh_seeds`.
choosing_seeds: [100, 101, 102, 103, 104]
fresh_seeds: [200, 201, 202, 203, 204, 205, 206, 207, 208, 209]

shared:
  k: [5, 10, 20, 40, 80, 160]
  list_lengths: [10]
  metrics: [ndcg, aggregate_diversity]

# Dense, since straight lines between few points would pass under k-NN's real curve.
nearest: {select: nearest, k: [1, 2, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 112, 160, 320]}

models:                     # the first is kpn's default: cosine and weighted_sum
  user:          {}
  user+discount: {popularity_discount: 0.6}
  item:          {orientation: item}
  item+discount: {orientation: item, popularity_discount: 0.3}
  pearson-vote:  {similarity: pearson, weights: shifted, significance: 50, min_overlap: 2,
                  combiner: vote}
  paper-model:   {similarity: pearson, weights: shifted, significance: 50, min_overlap: 2,
                  combiner: mean_centered}

samplers:                   # k stays below a pool, or the method would be k-NN
  E:          {select: empirical}
  E-pool30:   {select: empirical, pool: 30, k: [5, 10, 20]}
  E-pool100:  {select: empirical, pool: 100, k: [10, 20, 40, 80]}
  Exp2:       {select: exponential, rate: 2/k}
  N1:         {select: normal, mean: 0, sd: n/60}
  W1:         {select: weibull, shape: 0.25, scale: n/20}
  W1-pool200: {select: weibull, shape: 0.25, scale: n/20, pool: 200, k: [5, 10, 20, 40, 80]}
