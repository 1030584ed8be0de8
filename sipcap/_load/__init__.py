"""From attempts to the plan of the test: its axis, its workload and its steps."""
