# A user's last item is the test, and the one before it the validation.
eval_args: {split: {LS: valid_and_test}, order: TO, group_by: user}
topk: [5, 10, 20]
