"""The processor scaled out: gateways write to Kafka, workers grade into the ledger, and web replicas read it."""
