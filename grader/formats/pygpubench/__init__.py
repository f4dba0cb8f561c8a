"""pygpubench problems: a file with generate_test_case."""
