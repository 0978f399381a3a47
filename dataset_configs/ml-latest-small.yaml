# A user's last rating is the test, and the one before it the validation, however low they are.
eval_args: {split: {LS: valid_and_test}, order: TO, group_by: user}
