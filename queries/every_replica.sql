{{/* Runs another statement on each replica, so that filtering and grouping happen there. */ -}}
SELECT {{if .Shard}}toUInt32(_shard_num), toUInt32(shardCount()), {{end}}* FROM clusterAllReplicas({cluster:String}, view(
{{.Statement}}
))
{{- if .SkipShards}}
WHERE _shard_num NOT IN {skip_shards:Array(UInt32)}
{{- end}}
