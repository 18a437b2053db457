SELECT cluster, host_name, port, is_local
FROM system.clusters
ORDER BY cluster, shard_num, replica_num
