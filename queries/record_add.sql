{{/* SYSTEM takes no parameter. Symbol is a name from system.symbols, quoted. */ -}}
SYSTEM INSTRUMENT ADD {{.Symbol}} PROFILE
