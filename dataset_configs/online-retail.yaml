# The log's last fortnight is the test, and the one before it the validation.
eval_args: {split: {TS: [2011-11-12, 2011-11-26]}}
repeatable: false
models:
  # What 8 trials chose by validation NDCG@10 on seed 0; docs/results.md has the method.
  # They are for new purchases. With `repeatable: true`, tune again.
  RecentPop:
    popularity_half_life: 0.009606145313885272
    tuning_trials: 8
  OwnMostBought:
    popularity_half_life: 0.02
    half_life: 1.0
    tuning_trials: 8
  RP3beta:
    alpha: 0.8245114203905315
    beta: 0.09789971231168262
    half_life: 0.03019555819276669
    history_half_life: 16.394794118577796
    tuning_trials: 8
  ALS:
    embedding_size: 128
    reg_weight: 30.0
    confidence: 5.0
    half_life: 0.05
    history_half_life: 3.0
    tuning_trials: 8
  EASE:
    reg_weight: 520.3132079943906
    half_life: 0.023242842885454206
    history_half_life: 1.5215676345821645
    tuning_trials: 8
