"""Reading files, recoding answers, naming places, and simulated examples."""
