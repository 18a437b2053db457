{{/* ON CLUSTER takes no parameter. Cluster is a name from system.clusters, quoted. */ -}}
SYSTEM FLUSH LOGS{{if .Cluster}} ON CLUSTER {{.Cluster}}{{end}}{{if .Named}} trace_log, query_log{{range .More}}, {{.}}{{end}}{{end}}
