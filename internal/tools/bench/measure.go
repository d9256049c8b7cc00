//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A resourceUsage is the minimum CPU time (user plus system) and the maximum peak memory over the runs of a process.
type resourceUsage struct{ cpuMillis, peakMiB float64 }

// emptyUsage is the usage of zero runs, and the identity value of merge.
var emptyUsage = resourceUsage{cpuMillis: math.Inf(1)}

func (u *resourceUsage) merge(runUsage resourceUsage) {
	u.cpuMillis, u.peakMiB = min(u.cpuMillis, runUsage.cpuMillis), max(u.peakMiB, runUsage.peakMiB)
}

// measureCommands runs each command roundCount times and returns its usage. It interleaves the commands, so that
// temporary load on the machine affects all commands equally.
func (r *runner) measureCommands(commands ...[]string) ([]resourceUsage, error) {
	usages := slices.Repeat([]resourceUsage{emptyUsage}, len(commands))
	for range r.roundCount {
		for i, args := range commands {
			_, usage, err := runCommand(context.Background(), args)
			if err != nil {
				return nil, err
			}
			usages[i].merge(usage)
		}
	}
	return usages, nil
}

// runCommand runs args once. If the process fails, err includes its standard error, and usage is still valid.
func runCommand(ctx context.Context, args []string) (stdout []byte, usage resourceUsage, err error) {
	resetPeakMemory()
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	stdout, err = command.Output()
	if exitErr, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, exitErr.Stderr)
	}
	if state := command.ProcessState; state != nil {
		usage.cpuMillis = toMillis(state.UserTime() + state.SystemTime())
		usage.peakMiB = readPeakMiB(state.SysUsage().(*syscall.Rusage))
	}
	return stdout, usage, err
}

// resetPeakMemory resets the peak resident memory of this process, because on Linux a child process inherits that peak.
func resetPeakMemory() {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // Only Linux has clear_refs and needs the reset.
}

// captureStdout runs args and returns its standard output.
func captureStdout(args ...string) ([]byte, error) {
	stdout, _, err := runCommand(context.Background(), args)
	return stdout, err
}

func toMillis(duration time.Duration) float64 { return 1000 * duration.Seconds() }

func readPeakMiB(rusage *syscall.Rusage) float64 {
	if runtime.GOOS == "darwin" { // Maxrss is in bytes on macOS, and in KiB on other systems.
		return float64(rusage.Maxrss) / (1 << 20)
	}
	return float64(rusage.Maxrss) / (1 << 10)
}
