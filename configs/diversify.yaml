# The most accurate lists for your data, and the most even ones at almost the same accuracy:
#
#     kpn run diversify --data ratings.csv
#
# The search starts from these values, on a validation part. Only its picks see the test part.
name: diversify
datasets: [ml-latest-small]
  # or {name: shop, path: ratings.csv}                     paths are relative to this file
task: new                     # or next, for a customer's next orders; or basket, for a cart
split: {kind: auto, validation_fraction: 0.2}   # by time where the data has times
choose: {loss: 0.02, l: 10}   # the diverse pick may lose 2% of the best nDCG at 10
search: true
memory_limit: 1               # in GB; a setting that needs more is left out, and named
list_lengths: [10]
metrics: [ndcg, recall, aggregate_diversity, gini, novelty, ndcg_light, ndcg_medium, ndcg_heavy]
model:                        # for every method
  half_life: [null, 7d, 30d]  # tried where the split is at one moment
  popularity_discount: [0, 0.15]
  balance: [0, 0.3, 1]
methods:                      # the first is the baseline
  favorites:  {algorithm: favorites}    # these two run under `task: next` alone
  next_order: {algorithm: next_order}
  k-NN:      {select: nearest, orientation: [user, item], k: [50, 120]}
  k-PN:      {select: exponential, rate: 2/k, k: [120], pool: 5000}
  k-DN:      {select: nearest, decorrelate: 0.25, idf: [0, 0.25], k: [300], svd: [0, 0.3]}
  item-k-DN: {select: nearest, orientation: item, decorrelate: 0.25, idf: 0.25, rescale: true,
              k: [100], svd: [0, 0.3]}
  EASE:      {algorithm: ease, standardize: true, l2: [250, 600]}
  n-EASE:    {algorithm: ease, standardize: true, l2: [250, 600], idf: 0.2,
              activity_discount: 0.25, svd: [0, 0.3]}
  RP3beta:   {algorithm: rp3beta, alpha: 0.6, beta: [0, 0.3], k: [120], svd: [0, 0.3]}
  popular:   {select: popular}
