"""Results, options, problems, submissions, statistics, text and files: what every role needs, free of torch."""
