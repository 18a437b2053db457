{{/* ID is a number from system.instrumentation. Without one, the point is looked up by its quoted Symbol. */ -}}
SYSTEM INSTRUMENT REMOVE {{if .Symbol}}(SELECT id FROM system.instrumentation WHERE function_name = {{.Symbol}} AND lower(handler) = 'profile'){{else}}{{.ID}}{{end}}
