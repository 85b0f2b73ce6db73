-- The time on the server that holds the reports.
-- KEYS: the reports
-- Reply: ms since 1970
return clock_ms()
