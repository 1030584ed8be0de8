"""What explains a verdict, and changes none: failed requests, nodes, evidence, drift and the next test."""
