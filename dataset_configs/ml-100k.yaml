threshold: {rating: 4}
