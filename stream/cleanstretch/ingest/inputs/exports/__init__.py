"""Other tools' exports, each read into the spans that OTLP would have given."""
