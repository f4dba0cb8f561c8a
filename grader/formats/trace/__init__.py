"""SOL-ExecBench and FlashInfer Trace, which share their definitions, workloads and solutions."""
