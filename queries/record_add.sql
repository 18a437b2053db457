{{/* SYSTEM takes no parameter. Symbol is a name from system.symbols, as a string literal or, for 25.12, in backquotes. */ -}}
SYSTEM INSTRUMENT ADD {{.Symbol}} PROFILE
