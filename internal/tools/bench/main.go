//go:build unix

// Command bench checks the kvlens binary against its CPU time and memory targets. Because machines differ, each time
// target is a ratio to a baseline that is measured in the same run. docs/performance.md describes the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
)

// A runner runs workloads with the values of the command-line flags.
type runner struct {
	suiteName, namePattern             string
	roundCount, sizeDivisor            int
	kvlensPath, decodePath, pythonPath string
	traceDirectory, tokenizerDirectory string
	peersDirectory, scratchDirectory   string
}

// A workload is one benchmark. The run function receives name and returns one or more results.
type workload struct {
	name string
	run  func(name string) ([]result, error)
}

func main() {
	var r runner
	flag.StringVar(&r.suiteName, "suite", "targets", "the suite to run: targets, scale, text or peers")
	flag.StringVar(&r.namePattern, "only", "", "run only the workloads whose names match this regular expression")
	flag.IntVar(&r.roundCount, "rounds", 5, "the number of runs of each command; the fastest run is reported")
	flag.IntVar(&r.sizeDivisor, "shrink", 1, "divide the sizes of the synthetic traces by this number")
	flag.StringVar(&r.kvlensPath, "kvlens", "./kvlens", "the binary to measure")
	flag.StringVar(&r.decodePath, "decode", "bin/decode", "the baseline binary")
	flag.StringVar(&r.traceDirectory, "traces", "",
		"the directory that contains "+mooncakeFileName+" and "+wekaFileName)
	flag.StringVar(&r.tokenizerDirectory, "tokenizer", "", "the directory of Qwen3's tokenizer, for -suite text")
	flag.StringVar(&r.pythonPath, "python", "python3", "a Python interpreter with transformers, for -suite text")
	flag.StringVar(&r.peersDirectory, "peers", "internal/tools/bench/peers",
		"the directory of the module that pins BLIS, for -suite peers")
	flag.StringVar(&r.scratchDirectory, "keep", "", "cache the generated traces in this directory across runs")
	flag.Parse()
	if err := r.runSuite(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (r *runner) runSuite() error {
	workloads, err := r.selectWorkloads()
	if err != nil {
		return err
	}
	if r.scratchDirectory != "" {
		if err := os.MkdirAll(r.scratchDirectory, 0o777); err != nil {
			return err
		}
		return runWorkloads(os.Stdout, workloads, knownMisses)
	}
	r.scratchDirectory, err = os.MkdirTemp("", "kvlens-bench")
	if err != nil {
		return err
	}
	return errors.Join(runWorkloads(os.Stdout, workloads, knownMisses), os.RemoveAll(r.scratchDirectory))
}

// selectWorkloads validates the flags and returns the workloads of the selected suite that match namePattern.
func (r *runner) selectWorkloads() ([]workload, error) {
	newSuite := map[string]func() []workload{
		"targets": r.newTargetSuite, "scale": r.newScaleSuite, "text": r.newTextSuite, "peers": r.newPeerSuite,
	}[r.suiteName]
	pattern, err := regexp.Compile(r.namePattern)
	switch {
	case newSuite == nil:
		return nil, fmt.Errorf("unknown -suite %q; use targets, scale, text or peers", r.suiteName)
	case err != nil:
		return nil, fmt.Errorf("-only: %w", err)
	case r.roundCount < 1 || r.sizeDivisor < 1:
		return nil, fmt.Errorf("-rounds is %d and -shrink is %d; both must be at least 1", r.roundCount, r.sizeDivisor)
	}
	workloads := newSuite()
	var names []string
	for _, benchmark := range workloads {
		names = append(names, benchmark.name)
	}
	workloads = slices.DeleteFunc(workloads, func(benchmark workload) bool {
		return !pattern.MatchString(benchmark.name)
	})
	if len(workloads) == 0 {
		return nil, fmt.Errorf("-only %q matches none of the workloads %q", r.namePattern, names)
	}
	return workloads, nil
}
