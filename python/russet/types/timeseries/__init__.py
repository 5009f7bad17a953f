"""Time series, which answer as those of the RedisTimeSeries module do."""
