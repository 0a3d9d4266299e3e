"""The words in which hosts say why a reply ended, read alike from an endpoint and from a file."""

FILTERED = ("content_filter", "sensitive")
OUT_OF_BUDGET = ("length", "max_tokens", "max_output_tokens", "model_length")
BROKEN_OFF = ("error", "abort", "aborted", "insufficient_system_resource", "network_error")
