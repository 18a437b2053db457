{{/* Runs another statement on each replica, so that filtering and grouping happen there.

With Slots, the server contacts only those replicas, counted from 0. It takes the column chtrace_slot for a
sharding key, and under optimize_skip_unused_shards leaves out each replica to which no value in the list leads.
Every row has the first of the values, so the condition drops no row. */ -}}
SELECT {{if .Shard}}toUInt32(_shard_num), toUInt32(shardCount()), {{end}}*{{if .Slots}} EXCEPT chtrace_slot{{end}} FROM clusterAllReplicas({cluster:String}, view(
{{- if .Slots}}
SELECT materialize(toUInt32({{index .Slots 0}})) AS chtrace_slot, * FROM (
{{.Statement}}
)), chtrace_slot)
WHERE chtrace_slot IN ({{range $i, $slot := .Slots}}{{if $i}}, {{end}}{{$slot}}{{end}})
{{- else}}
{{.Statement}}
))
{{- end}}
{{- if .SkipShards}}
{{if .Slots}}AND{{else}}WHERE{{end}} _shard_num NOT IN {skip_shards:Array(UInt32)}
{{- end}}
