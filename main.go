// Command kvlens replays LLM request traces through vLLM's scheduler and prefix
// cache, without a GPU.
package main

import (
	"os"

	"github.com/kvlens/kvlens/cmd"
)

func main() {
	os.Exit(cmd.Main())
}
