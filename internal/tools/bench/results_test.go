//go:build unix

package main

import (
	"slices"
	"strings"
	"testing"
)

func TestRunWorkloadsFailsOnlyOnNewMissesAndRegressions(t *testing.T) {
	knownRatios, baseline := map[string]float64{"known": 3}, resourceUsage{cpuMillis: 100}
	for _, testCase := range []struct {
		name            string
		usage           resourceUsage
		expectedVerdict string
		expectsFailure  bool
	}{
		{"unlisted", resourceUsage{200, 64}, "met", false},
		{"unlisted", resourceUsage{201, 64}, "MISSED", true},
		{"unlisted", resourceUsage{200, 65}, "MISSED", true},
		{"known", resourceUsage{200, 64}, "met, but listed as a known miss", false},
		{"known", resourceUsage{300, 64}, "missed, known at 3 x", false},
		{"known", resourceUsage{344, 64}, "missed, known at 3 x", false},
		{"known", resourceUsage{346, 64}, "MISSED, regressed from 3 x", true},
		{"known", resourceUsage{300, 65}, "MISSED", true},
		{"known", resourceUsage{200, 65}, "MISSED", true},
	} {
		runStub := func(name string) ([]result, error) {
			stubResult := target{maxCPURatio: 2, maxMiB: 64}.evaluate(name, testCase.usage, "decode", baseline)
			stubResult.nameSuffix = " (1 MB)"
			return []result{stubResult}, nil
		}
		var output strings.Builder
		err := runWorkloads(&output, []workload{{testCase.name, runStub}}, knownRatios)
		hasVerdict := strings.HasSuffix(output.String(), " "+testCase.expectedVerdict+"\n")
		if !hasVerdict || (err != nil) != testCase.expectsFailure {
			t.Errorf("got error %v and output\n%sexpected %+v", err, &output, testCase)
		}
	}
}

func TestScaleResultFailsOnRegressionMemoryGrowthAndTimeout(t *testing.T) {
	knownRatios, smallUsage := map[string]float64{"known": 13}, resourceUsage{10, 10}
	for _, testCase := range []struct {
		name                        string
		largeUsage                  resourceUsage
		hasTimedOut, expectsFailure bool
	}{
		{"unlisted", resourceUsage{120, 120}, false, false},
		{"unlisted", resourceUsage{130, 120}, false, false},
		{"unlisted", resourceUsage{130, 121}, false, true},
		{"unlisted", resourceUsage{140, 120}, false, true},
		{"unlisted", resourceUsage{50, 50}, true, true},
		{"known", resourceUsage{130, 120}, false, false},
		{"known", resourceUsage{150, 120}, false, true},
		{"known", resourceUsage{130, 121}, false, true},
		{"known", resourceUsage{130, 120}, true, true},
	} {
		growth := evaluateGrowth(testCase.name, smallUsage, testCase.largeUsage, testCase.hasTimedOut)
		if verdict, isFailure := growth.computeVerdict(knownRatios); isFailure != testCase.expectsFailure {
			t.Errorf("got verdict %q, expected %+v", verdict, testCase)
		}
	}
}

func TestKnownMissesNameExistingWorkloads(t *testing.T) {
	var r runner
	workloads := slices.Concat(r.newTargetSuite(), r.newScaleSuite())
	for name := range knownMisses {
		if !slices.ContainsFunc(workloads, func(benchmark workload) bool { return benchmark.name == name }) {
			t.Errorf("knownMisses has %q, which is not the name of a workload", name)
		}
	}
}
