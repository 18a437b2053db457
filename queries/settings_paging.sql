{{/* The plan shows the settings limit and offset, which the analyzer hides from system.settings and getSetting(). */ -}}
EXPLAIN actions = 1 SELECT 1
