{{/* Finds out whether an address answers. */ -}}
SELECT 1
