"""The processor scaled out: gateways write to Kafka, workers grade into Redis, and web replicas read it."""
