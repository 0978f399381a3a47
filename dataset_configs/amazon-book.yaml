benchmark_filename: [train, valid, test]
