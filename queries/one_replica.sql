{{/* Returns a row if the replica in a slot, counted from 0, answers. Under optimize_skip_unused_shards, no other is contacted. */ -}}
SELECT dummy FROM clusterAllReplicas({cluster:String}, system.one, dummy + {{.Slot}}) WHERE dummy = 0
