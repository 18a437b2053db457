{{/* Finds out whether an address answers. Unlike a SELECT, this is subject to no filter or limit of the user's. */ -}}
EXPLAIN AST SELECT 1
