{{/* ON CLUSTER takes no parameter. Cluster is a name from system.clusters, quoted. Without Logs, every log is flushed. */ -}}
SYSTEM FLUSH LOGS{{if .Cluster}} ON CLUSTER {{.Cluster}}{{end}}{{range $i, $log := .Logs}}{{if $i}},{{end}} {{$log}}{{end}}
