SELECT {{template "node"}} AS node, buildId() AS build
