{{/* Who answers, and since when its process has run. */ -}}
SELECT {{template "node"}} AS node, hostName() AS host, tcpPort() AS port, revision() AS revision_now,
    toInt64(now()) - uptime() AS started
