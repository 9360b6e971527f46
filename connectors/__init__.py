"""Sources, sinks and payload formats. The engine finds them through entry points."""
