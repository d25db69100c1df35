"""Running models on the same inputs and comparing what they compute. Start at `verify.proof`."""
