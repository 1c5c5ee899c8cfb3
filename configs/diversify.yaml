# The most accurate lists for your data, and the most even ones at almost the same accuracy:
#
#     kpn run diversify --data ratings.csv
#
# Every setting is tried on a validation part. Only the picks see the test part.
name: diversify
datasets: [ml-latest-small]
  # or {name: shop, path: ratings.csv}                     paths are relative to this file
split: {kind: auto, validation_fraction: 0.2}   # by time where the data has times
choose: {loss: 0.02, l: 10}   # the diverse pick may lose 2% of the best nDCG at 10
memory_limit: 1               # in GB; a setting that needs more is left out, and named
list_lengths: [10]
metrics: [ndcg, recall, aggregate_diversity, gini, novelty, ndcg_light, ndcg_medium, ndcg_heavy]
model:                        # for every method
  half_life: [null, 7d, 30d]  # tried where the split is at one moment
  popularity_discount: [0, 0.15, 0.3, 0.5]
  balance: [0, 0.3, 0.6, 1, 1.6]
methods:                      # the first is the baseline
  k-NN:      {select: nearest, orientation: [user, item], k: [20, 50, 120, 300]}
  k-PN:      {select: exponential, rate: 2/k, k: [50, 120]}
  k-DN:      {select: nearest, decorrelate: 0.25, idf: [0, 0.25], k: [120, 500]}
  item-k-DN: {select: nearest, orientation: item, decorrelate: 0.25, idf: 0.25, rescale: true,
              k: [100]}
  EASE:      {algorithm: ease, standardize: true, l2: [100, 250, 600]}
  n-EASE:    {algorithm: ease, standardize: true, l2: [100, 250, 600], idf: 0.2,
              activity_discount: 0.25}
  RP3beta:   {algorithm: rp3beta, alpha: [0.4, 0.8], k: [100, 400]}
  popular:   {select: popular}
