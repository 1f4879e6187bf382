"""The benchmark workload: ask a target a file of questions, grade its answers, and record who produced them."""
