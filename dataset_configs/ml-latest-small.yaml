# A user's last rating is the test, and the one before it the validation, however low they are.
eval_args: {split: {LS: valid_and_test}, order: TO, group_by: user}
models:
  # What 8 trials chose by validation NDCG@10 on seed 0; docs/results.md has the method.
  RecentPop:
    popularity_half_life: 0.02
    tuning_trials: 8
  OwnMostBought:
    popularity_half_life: 0.02
    half_life: 1.0
    tuning_trials: 8
  RP3beta:
    alpha: 0.6060673126427553
    beta: 0.32676364658652957
    half_life: 0.04501595977351361
    history_half_life: 0.547259457323181
    tuning_trials: 8
  ALS:
    embedding_size: 256
    reg_weight: 11.720395317040676
    confidence: 2.9455873664866075
    half_life: 0.14437640408597402
    history_half_life: 11.519833571642252
    tuning_trials: 8
  EASE:
    reg_weight: 63.625821312594454
    half_life: 0.09051560237234159
    history_half_life: 4.237836044755859
    tuning_trials: 8
