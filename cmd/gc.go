package cmd

import (
	"os"
	"runtime"
	"runtime/debug"
)

// delayFirstGC raises the heap size that triggers the first garbage collection from Go's 4 MB to 24 MB, unless GOGC is
// set. Most commands exit before the heap reaches 24 MB, and would otherwise spend a sixth of their run time on garbage
// collection.
func delayFirstGC() {
	if os.Getenv("GOGC") != "" {
		return
	}
	defaultPercent := debug.SetGCPercent(600)
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, defaultPercent)
}
