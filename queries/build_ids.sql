{{/* What runs on a node now, and since when. */ -}}
SELECT {{template "node"}} AS node, buildId() AS build, revision() AS revision_now,
    toInt64(now()) - uptime() AS started
