# The paper's grid, with every method choosing neighbours for each prediction, as Algorithm 1 reads.
name: literal
datasets: [ML, MT, AMZ]
split: {kind: holdout, test_fraction: 0.2}
seeds: [0]
k: [20, 30, 40, 50, 60, 70, 80]
list_lengths: [1, 3, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100]
evaluate_users: more_than_k_candidates
relevant: all               # the paper counts every test rating, 0 too
baseline: k-NN
model:                      # a method can override each key
  similarity: pearson
  weights: shifted          # (1 + r) / 2
  significance: 50          # x min(co-rated items, 50) / 50
  min_overlap: 2
  neighborhood: per_prediction
  combiner: mean_centered
methods:                    # n is the number of candidates
  k-NN:  {select: nearest}
  E:     {select: empirical}
  U:     {select: uniform}
  N1:    {select: normal, mean: 0, sd: n/60}
  N2:    {select: normal, mean: 2n/15, sd: n/30}
  Exp1:  {select: exponential, rate: 1/k}
  Exp2:  {select: exponential, rate: 2/k}
  W1:    {select: weibull, shape: 0.25, scale: n/20}
  W2:    {select: weibull, shape: 0.5, scale: n/20}
  FN1:   {select: folded_normal, theta: 1, sigma: k}
  FN2:   {select: folded_normal, theta: 1, sigma: k/2}
  k-FN1: {select: furthest}
  k-FN2: {select: furthest, recommend: least_liked}
