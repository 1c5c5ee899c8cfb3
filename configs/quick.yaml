# Does k-PN help on my data?   kpn run quick --data ratings.csv
#
# k-PN beside k-NN, two cheaper ways to diverse lists, and two lists that ignore the user.
name: quick
datasets: [ml-latest-small]
  # or {name: shop, path: ratings.csv, min_item_ratings: 5, min_user_ratings: 5}
  # or {name: shop, train: train.csv, test: test.csv}      paths are relative to this file
seeds: [0, 1, 2, 3, 4]
k: [5, 10, 20, 40, 80, 160]
list_lengths: [5, 10, 20]
metrics: [ndcg, precision, recall, f1, hit_rate, aggregate_diversity, gini, novelty, mobility,
          overlap, list_fill]
model:                      # the defaults; a method can override each key
  similarity: cosine
  weights: positive
  combiner: weighted_sum
methods:                    # the first is the baseline; n is the number of candidates
  k-NN:       {select: nearest}
  E:          {select: empirical}
  Exp2:       {select: exponential, rate: 2/k}
  W1:         {select: weibull, shape: 0.25, scale: n/20}
  discount:   {select: nearest, popularity_discount: 0.6}
  item-k-NN:  {select: nearest, orientation: item}
  item-Exp2:  {select: exponential, rate: 2/k, orientation: item}
  popular:    {select: popular}
  random:     {select: random}
