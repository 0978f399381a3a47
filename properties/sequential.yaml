# For all of RecBole's sequential models, beside their own defaults.
MAX_ITEM_LIST_LENGTH: 50   # how many of a history's latest events the model reads
