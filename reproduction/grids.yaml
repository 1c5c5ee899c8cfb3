# Runs of the paper's experiment. Each is a built-in config with some keys replaced.
shared:
  seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
  list_lengths: [3, 5, 10, 30, 50, 100]     # those that the paper tabulates
  metrics: [overlap, aggregate_diversity, gini, mobility, mobility_balanced, f1_pooled, ndcg,
            ndcg_pooled]

# `without` drops methods, `drawn` gives `draw: 80` to the rank-based ones, `only` names the one
# dataset to run, and `model` is merged into the built-in's.
runs:
  paper:                        {from: paper}
  like-for-like:                {from: like-for-like}
  literal:                      {from: literal, only: MT}
  paper-draw:                   {from: paper, only: MT, drawn: 80}
  paper-cosine:                 {from: paper, without: [U, k-FN1, k-FN2], model: {similarity: cosine}}
  like-for-like-cosine:         {from: like-for-like, without: [U, k-FN1, k-FN2], model: {similarity: cosine}}
  paper-uncentred:              {from: paper, without: [U, k-FN1, k-FN2], model: {combiner: weighted_mean}}
  like-for-like-uncentred:      {from: like-for-like, without: [U, k-FN1, k-FN2], model: {combiner: weighted_mean}}
  paper-all-users:              {from: paper, without: [U, k-FN1, k-FN2], evaluate_users: all}
  like-for-like-all-users:      {from: like-for-like, without: [U, k-FN1, k-FN2], evaluate_users: all}
  errors-fixed:
    {from: like-for-like, without: [k-FN1, k-FN2], k: [20, 80], list_lengths: [10],
     metrics: [ndcg], error_decomposition: true}
  errors-per-prediction:
    {from: literal, without: [k-FN1, k-FN2], k: [20], list_lengths: [10],
     metrics: [ndcg], error_decomposition: true}
