datasets:
- name: shop
  path: shop.csv
k:
- 5
list_lengths:
- 2
- 5
methods:
  a:
    select: popular
  b:
    select: popular
    balance_top: 7
choose:
  loss: 0.1
  l: 4
split:
  validation_fraction: 0.25
model:
  balance:
  - 0
  - 1
