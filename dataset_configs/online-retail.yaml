# The log's last fortnight is the test, and the one before it the validation.
eval_args: {split: {TS: [2011-11-12, 2011-11-26]}}
repeatable: false
