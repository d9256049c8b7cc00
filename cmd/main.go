// Package cmd is the command-line interface of kvlens. It defines the commands, their flags and their help, and maps
// the result of a command to an exit code.
package cmd

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"github.com/kvlens/kvlens/internal/command"
	"github.com/kvlens/kvlens/internal/command/progress"
	"github.com/kvlens/kvlens/internal/fileio/outfile"
)

// The exit codes of the process.
const (
	exitSuccess      = 0
	exitCheckFailed  = 1
	exitInvalidInput = 2
	exitInterrupted  = 130
)

// Main runs the command in os.Args and returns its exit code. The process must exit after Main returns.
func Main() int {
	delayFirstGC()
	ctx, stop := signal.NotifyContext(context.Background(), listStopSignals()...)
	defer stop()
	// A write to a closed pipe must return an error, because the signal would leave partially written files.
	signal.Ignore(syscall.SIGPIPE)

	files := new(outfile.Set)
	logMessage := func(label, message string) { printMessage(label, message, files.IsStderrInput()) }
	env := command.Env{
		Files:            files,
		Progress:         progress.NewDisplay(os.Stderr),
		PrintWarning:     func(message string) { logMessage("warning", message) },
		PrintNote:        func(message string) { logMessage("note", message) },
		IsStdoutTerminal: term.IsTerminal(int(os.Stdout.Fd())),
	}
	// The command runs in a separate goroutine because it can block on a pipe, which canceling ctx does not interrupt.
	errChannel := make(chan error, 1)
	go func() {
		defer env.Files.Discard() // removes the temporary files even after a panic
		errChannel <- executeCommand(ctx, env, os.Args[1:])
	}()
	var err error
	select {
	case err = <-errChannel:
	case <-ctx.Done():
		err = ctx.Err()
	}
	env.Progress.Close()
	env.Files.Discard()

	switch {
	case err == nil, errors.Is(err, syscall.EPIPE):
		return exitSuccess
	case errors.Is(err, command.ErrCheckFailed):
		return exitCheckFailed
	case ctx.Err() != nil:
		logMessage("kvlens", "interrupted")
		return exitInterrupted
	}
	// The command may have failed before it registered its inputs.
	printMessage("kvlens", err.Error(), files.IsStderrInput() || isStderrInArgs(os.Args[1:]))
	return exitInvalidInput
}

func listStopSignals() []os.Signal {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores SIGHUP
		signals = append(signals, syscall.SIGHUP)
	}
	return signals
}
