{{/* Who answers. */ -}}
SELECT {{template "node"}} AS node, hostName() AS host, tcpPort() AS port
