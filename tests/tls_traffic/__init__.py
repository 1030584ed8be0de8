"""TLS traffic that OpenSSL made, timed by construction. For the tests, the sample and the benchmark."""
