package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// version is what Go derived from the module's tag or commit, so no build needs a flag for it.
func version() string {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return fmt.Sprintf("%s (%s, %s/%s)", cmp.Or(module, "(devel)"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
