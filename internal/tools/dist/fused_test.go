//go:build release

package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/kvlens/kvlens/internal/e2e/testenv"
)

// fusedInstructionPattern matches a fused multiply-add in the assembly listing, and captures its source position.
var fusedInstructionPattern = regexp.MustCompile(`\((\S+\.go:\d+)\)\s+V?FN?M(?:ADD|SUB)`)

// The compiler may fuse a*b + c into one instruction, which rounds once, whereas unfused instructions round twice.
func TestBinaryHasNoFusedMultiplyAdd(t *testing.T) {
	for goarch, featureLevel := range map[string]string{"arm64": "GOARM64=v8.0", "amd64": "GOAMD64=v3"} {
		t.Run(goarch, func(t *testing.T) {
			command := platform{"linux", goarch}.newGoCommand("build", "-gcflags=-S", "./...", "./"+violationFixture)
			command.Dir, command.Env = testenv.FindModuleRoot(t), append(command.Env, featureLevel)
			listing, err := command.CombinedOutput()
			if err != nil {
				t.Fatalf("%v: %s", err, listing[max(len(listing)-2000, 0):])
			}
			var positions []string
			for line := range strings.Lines(string(listing)) {
				// strings.Contains rejects most lines much faster than fusedInstructionPattern.
				if !strings.Contains(line, "MADD") && !strings.Contains(line, "MSUB") {
					continue
				}
				if match := fusedInstructionPattern.FindStringSubmatch(line); match != nil {
					positions = append(positions, match[1])
				}
			}
			reportViolations(t, positions, "fused multiply-add; wrap the product in float64()")
		})
	}
}
