package cmd

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/kvlens/kvlens/internal/util/humanize"
)

// printMessage writes "label: message" to standard error. If isStderrInput is true, it writes to standard output if
// standard output is a terminal, and otherwise writes nothing. It escapes control characters and removes credentials,
// because message can contain user input.
func printMessage(label, message string, isStderrInput bool) {
	line := fmt.Sprintf("%s: %s", label, humanize.EscapeNonPrintable(humanize.StripURLSecrets(message)))
	switch {
	case !isStderrInput:
		fmt.Fprintln(os.Stderr, line)
	case term.IsTerminal(int(os.Stdout.Fd())):
		fmt.Println(line)
	}
}

// isStderrInArgs reports whether standard error is redirected to a non-empty file whose path is in args, other than as
// the value of an output flag.
func isStderrInArgs(args []string) bool {
	stderrInfo, err := os.Stderr.Stat()
	if err != nil || !stderrInfo.Mode().IsRegular() || stderrInfo.Size() == 0 {
		return false
	}
	for i, arg := range args {
		flagName, _, _ := strings.Cut(arg, "=")
		if isOutputFlag(flagName) || i > 0 && isOutputFlag(args[i-1]) {
			continue
		}
		for _, path := range append(strings.FieldsFunc(arg, func(r rune) bool { return r == '=' || r == ',' }), arg) {
			if info, err := os.Stat(path); err == nil && os.SameFile(info, stderrInfo) {
				return true
			}
		}
	}
	return false
}
